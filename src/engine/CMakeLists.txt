trivet_layer(engine trivet_models trivet_text)
