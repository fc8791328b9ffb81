#pragma once

#include "broker/crypto/crypto.hpp"

/// Made by ssh-keygen, for keys that were then thrown away.
namespace fuzz {

inline std::string decoded(std::string_view base64) {
    return broker::from_base64(base64).value_or("");
}

/// For `db`, from 2020 to 2040, with the serial number 7.
inline std::string host_certificate() {
    return decoded(
        "AAAAIHNzaC1lZDI1NTE5LWNlcnQtdjAxQG9wZW5zc2guY29tAAAAIL0i0SXi8EEZdZ9FOqpngFb3A5saIRhmkCI7OXGFh3Li"
        "AAAAIPEynHX/Ju/Hwyy9NA19KkSHdA2KMax+JPxvYpV2lkKpAAAAAAAAAAcAAAACAAAAAmRiAAAABgAAAAJkYgAAAABeC+EA"
        "AAAAAIOqfoAAAAAAAAAAAAAAAAAAAAAzAAAAC3NzaC1lZDI1NTE5AAAAIOMeO7eLhcu/Gp3nmABYwxr6VooiiBj8njEJjzrU"
        "hMepAAAAUwAAAAtzc2gtZWQyNTUxOQAAAEC0evVPlwOigX5MLJcvaR3qxcdue+N4OFjlTkF0diIUO1KGpRTVfPLNiWiUTtyL"
        "HRxGRgomwAnSXysMNSoeDuMN");
}

/// For the same key and name, by the same authority.
inline std::string user_certificate() {
    return decoded(
        "AAAAIHNzaC1lZDI1NTE5LWNlcnQtdjAxQG9wZW5zc2guY29tAAAAIMq5nB8846MVO96sLfsx6C7m3sPjvChF0gAKbj5cpkA3"
        "AAAAIPEynHX/Ju/Hwyy9NA19KkSHdA2KMax+JPxvYpV2lkKpAAAAAAAAAAAAAAABAAAAAmRiAAAABgAAAAJkYgAAAAAAAAAA"
        "//////////8AAAAAAAAAAAAAAAAAAAAzAAAAC3NzaC1lZDI1NTE5AAAAIOMeO7eLhcu/Gp3nmABYwxr6VooiiBj8njEJjzrU"
        "hMepAAAAUwAAAAtzc2gtZWQyNTUxOQAAAECgZ0DusClhnQgxD3zR1Wb6XRLJ0d/L+YlZEgAAJa/k67QQOBPkEttW+vUNKEVC"
        "+09Z8iqr7yeEO7fh7CTbPI0D");
}

/// For an RSA key, by an ECDSA authority.
inline std::string rsa_certificate() {
    return decoded(
        "AAAAHHNzaC1yc2EtY2VydC12MDFAb3BlbnNzaC5jb20AAAAgnZF+pert65e92BI4nW0Cn+q9XAE7BEuxYg5fFd0QJIcAAAAD"
        "AQABAAAAgQC4oNsMbktrjusa79T+m8sdbBUZhzeXMKwJnAO8Ir9s0BC7ogok4O9US56DNcZMEICEmubJTDkJqbszRg6yptHR"
        "lvQiB+rs/hfcPXRYV0Iz1GZHGRxcqIuyiiUVMlpR8y9DhfOnrhJcItPJMhat6i8/5HP7jovPtLV0NshQgXTdnwAAAAAAAAAA"
        "AAAAAgAAAAJkYgAAAAAAAAAAAAAAAP//////////AAAAAAAAAAAAAAAAAAAAaAAAABNlY2RzYS1zaGEyLW5pc3RwMjU2AAAA"
        "CG5pc3RwMjU2AAAAQQRfMI7O1wG+geIRYhU0T3iwSXe1Y+VTLgz4KZnq5S6fBET5zvNTS9nD6ux6W49jx3rH3JdDe42lGzuG"
        "0nVAS05HAAAAYwAAABNlY2RzYS1zaGEyLW5pc3RwMjU2AAAASAAAACBUuTg46PpShqJ/5P1b6kzzBlzz9/1MgIVzFeRi+zEL"
        "lQAAACB62DcgE7GEI75lDoPil2OwB0WUFxnkiWAKqaBHEBVRhw==");
}

} // namespace fuzz
