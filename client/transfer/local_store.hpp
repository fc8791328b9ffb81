#pragma once

#include "client/transfer/store.hpp"
#include "proto/base/fd.hpp"

#include <map>

namespace client::transfer {

/// This machine's files. Every future is ready when it is returned.
class LocalStore final : public Store {
public:
    Future<Result<Attributes>> stat(std::string path, Links links) override;
    Future<Result<std::string>> canonical(std::string path) override;
    Future<Result<std::string>> real_path(std::string path) override;
    Future<Result<std::vector<Entry>>> list(std::string path) override;
    Future<Refusal> make_directory(std::string path, std::uint32_t mode) override;
    Future<Refusal> change_path(std::string path, Attributes attributes) override;
    Future<Result<Handle>> open(std::string path, Access access, std::uint32_t mode) override;
    Future<Result<std::string>> read(Handle file, std::uint64_t offset, std::size_t size) override;
    Future<Refusal> write(Handle file, std::uint64_t offset, std::string bytes) override;
    Future<Refusal> change(Handle file, Attributes attributes) override;
    Future<Refusal> sync(Handle file) override;
    Future<Refusal> close(Handle file) override;
    [[nodiscard]] std::size_t max_request_bytes() const override { return 1 << 20; }
    [[nodiscard]] bool keeps_order() const override { return true; }
    Future<std::size_t> max_handles() override { return Future<std::size_t>::of(SIZE_MAX); }

private:
    std::map<Handle, proto::Fd> files_;
};

bool is_local_directory(const std::string& path);

} // namespace client::transfer
