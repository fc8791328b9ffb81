#include "broker/delegation/petition.hpp"

#include "proto/failure.hpp"

namespace broker {

std::optional<Petition> Petition::take(std::string_view& input) {
    std::string_view rest = input.substr(0, max_bytes);
    proto::Strings fields;
    std::size_t expected = 3;
    for (auto end = rest.find('\0'); fields.size() < expected && end != std::string_view::npos;
         end = rest.find('\0')) {
        fields.emplace_back(rest.substr(0, end));
        rest.remove_prefix(end + 1);
        if (fields.size() == 3) {
            const auto count = proto::parse_number(fields[2]);
            if (!proto::parse_number(fields[0]) || !count || *count > max_bytes) {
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
    return Petition{fields[0], fields[1], {fields.begin() + 3, fields.end()}};
}

} // namespace broker
