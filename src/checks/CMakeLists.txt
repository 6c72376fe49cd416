trivet_layer(checks trivet_reference)
