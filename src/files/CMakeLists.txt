find_package(OpenSSL REQUIRED COMPONENTS Crypto)

trivet_layer(files trivet_quant nlohmann_json::nlohmann_json OpenSSL::Crypto)
