trivet_layer(files trivet_quant nlohmann_json::nlohmann_json)
