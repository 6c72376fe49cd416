trivet_layer(reference trivet_device)
