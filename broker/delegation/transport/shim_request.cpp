#include "broker/delegation/transport/shim_request.hpp"

#include "proto/base/failure.hpp"

namespace broker {

std::optional<ShimRequest> ShimRequest::take(std::string_view& input) {
    constexpr std::size_t header_fields = 3;
    std::string_view rest = input.substr(0, max_bytes);
    proto::Strings fields;
    std::size_t expected = header_fields;
    while (fields.size() < expected && proto::has(rest, '\0')) {
        fields.emplace_back(rest.substr(0, rest.find('\0')));
        rest.remove_prefix(fields.back().size() + 1);
        if (fields.size() == header_fields) {
            const auto count = proto::parse_number(fields[2]);
            const bool known_kind = fields[1] == "call" || fields[1] == "ack";
            if (!proto::parse_number(fields[0]) || !known_kind || !count || *count > max_bytes) {
                proto::fail(proto::Cause::malformed, "a garbled request");
            }
            expected += *count;
        }
    }
    if (fields.size() < expected) {
        if (input.size() >= max_bytes) {
            proto::fail(proto::Cause::malformed, "a request over the limit of ", max_bytes, " bytes");
        }
        return std::nullopt;
    }
    input.remove_prefix(std::min(input.size(), max_bytes) - rest.size());
    return ShimRequest{fields[0],
                       fields[1] == "call" ? Kind::call : Kind::ack,
                       {fields.begin() + header_fields, fields.end()}};
}

} // namespace broker
