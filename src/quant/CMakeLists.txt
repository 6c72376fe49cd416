trivet_layer(quant trivet_base)
