#include "client/transfer/write_order.hpp"

#include "proto/base/text.hpp"

namespace client::transfer {

Future<bool> WriteOrder::begin(std::string path, Rank rank) {
    const std::string folded = proto::lower(path);
    while (being_written_.contains(folded)) {
        auto turn = being_written_[folded].emplace_back().future();
        co_await turn;
    }
    Rank& last = last_writer_[path];
    if (rank < last) {
        co_return false;
    }
    last = rank;
    being_written_.try_emplace(folded);
    co_return true;
}

void WriteOrder::end(const std::string& path) {
    auto entry = being_written_.extract(proto::lower(path));
    for (auto& waiter : entry.mapped()) {
        waiter.resolve(true);
    }
}

} // namespace client::transfer
