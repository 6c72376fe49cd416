trivet_layer(models trivet_device)
