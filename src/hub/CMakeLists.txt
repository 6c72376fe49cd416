# Older versions of curl send credentials on to other ports of a host, and cannot limit protocols by name.
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

trivet_layer(hub trivet_files CURL::libcurl OpenSSL::Crypto)
trivet_optimize_lightly(trivet_hub)
