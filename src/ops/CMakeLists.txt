trivet_layer(ops trivet_quant)
