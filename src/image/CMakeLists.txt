pkg_check_modules(IMAGE_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libjpeg libpng libwebp libwebpdemux libexif lcms2)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

trivet_layer(image trivet_base PkgConfig::IMAGE_LIBRARIES OpenSSL::Crypto)
