trivet_layer(chat trivet_text)
trivet_optimize_lightly(trivet_chat)
