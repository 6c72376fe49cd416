trivet_layer(chat trivet_text)
