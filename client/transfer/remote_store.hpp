#pragma once

#include "client/transfer/requests.hpp"
#include "client/transfer/store.hpp"

namespace client::transfer {

struct FileSystem {
    std::uint64_t id = 0; ///< 0 for some kinds
    std::uint64_t total_bytes = 0;
    std::uint64_t available_bytes = 0;
};

/// A server's files. Each call queues its request before it returns, so requests keep the order of the calls.
class RemoteStore final : public Store {
public:
    /// `send` queues bytes for the server, whose answers go to requests().
    explicit RemoteStore(std::function<void(std::string)> send) : requests_(std::move(send)) {}

    void trust_as_openssh() { is_openssh_ = true; }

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

    /// For reading. It is refused if the name is taken.
    Future<Result<Handle>> create_private(const std::string& path);
    /// For writing.
    Future<Result<Handle>> open_existing(const std::string& path);
    Future<Refusal> remove(const std::string& path);
    /// Between two of its open files, without the bytes crossing the network.
    Future<Refusal> copy(const Handle& from, std::uint64_t from_offset, std::size_t size, const Handle& to,
                         std::uint64_t to_offset);
    [[nodiscard]] bool can_copy() const;
    Future<Result<FileSystem>> file_system_at(const std::string& path);
    Future<Result<FileSystem>> file_system_of(const Handle& file);

    Stripes* stripes_for(std::uint64_t size) override;
    /// They must outlive this.
    void use_stripes(Stripes& stripes) { stripes_ = &stripes; }

    [[nodiscard]] bool is_openssh() const { return is_openssh_; }
    Requests& requests() { return requests_; }

private:
    Future<bool> learn_limits();
    Future<Result<std::vector<Entry>>> read_entries(Handle directory);

    Requests requests_;
    bool is_openssh_ = false;
    Stripes* stripes_ = nullptr;
    proto::Strings extensions_;
    std::size_t max_request_bytes_ = 32 << 10; ///< what every server must take
    std::size_t max_handles_ = SIZE_MAX;
    Future<bool> limits_ = Future<bool>::of(false);
};

} // namespace client::transfer
