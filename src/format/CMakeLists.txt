trivet_layer(format trivet_base nlohmann_json::nlohmann_json)
