#pragma once

#include "client/transfer/requests.hpp"
#include "client/transfer/store.hpp"

namespace client::transfer {

/// A server's files. Each call queues its request before it returns, so requests keep the order of the calls.
class RemoteStore final : public Store {
public:
    /// `send` queues bytes for the server, whose answers go to requests().
    RemoteStore(std::function<void(std::string)> send, bool is_openssh)
        : requests_(std::move(send)), is_openssh_(is_openssh) {}

    /// Must come first. OpenSSH's server takes further requests before this is ready; others may not.
    Future<bool> greet();

    Future<Result<Attributes>> stat(std::string path, Links links) override;
    Future<Result<std::string>> canonical(std::string path) override;
    Future<Result<std::string>> real_path(std::string path) override { return canonical(std::move(path)); }
    Future<Result<std::vector<Entry>>> list(std::string path) override;
    Future<Refusal> make_directory(std::string path, std::uint32_t mode) override;
    Future<Refusal> change_path(std::string path, Attributes attributes) override;
    Future<Result<Handle>> open(std::string path, Access access, std::uint32_t mode) override;
    Future<Result<std::string>> read(Handle file, std::uint64_t offset, std::size_t size) override;
    Future<Refusal> write(Handle file, std::uint64_t offset, std::string bytes) override;
    Future<Refusal> change(Handle file, Attributes attributes) override;
    Future<Refusal> sync(Handle file) override;
    Future<Refusal> close(Handle file) override;
    [[nodiscard]] std::size_t max_request_bytes() const override { return max_request_bytes_; }
    [[nodiscard]] bool keeps_order() const override;
    Future<std::size_t> max_handles() override;

    [[nodiscard]] bool is_openssh() const { return is_openssh_; }
    Requests& requests() { return requests_; }

private:
    Future<bool> learn_limits();
    Future<Result<std::vector<Entry>>> read_entries(Handle directory);

    Requests requests_;
    bool is_openssh_;
    proto::Strings extensions_;
    std::size_t max_request_bytes_ = 32 << 10; ///< what every server must take
    std::size_t max_handles_ = SIZE_MAX;
    Future<bool> limits_ = Future<bool>::of(false);
};

} // namespace client::transfer
