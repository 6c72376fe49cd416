trivet_layer(device trivet_format)
