trivet_layer(device trivet_ops)
