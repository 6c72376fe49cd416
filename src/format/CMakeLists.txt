# Older versions of curl send credentials on to other ports of a host, and cannot limit protocols by name.
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

trivet_layer(format trivet_base nlohmann_json::nlohmann_json CURL::libcurl OpenSSL::Crypto)
