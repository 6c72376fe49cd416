trivet_layer(reference trivet_ops)
