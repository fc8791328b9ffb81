#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <string>

namespace client::transfer {

/// The progress bar on stdout. Each finished file leaves a line, as with OpenSSH's meter, and the line below
/// those follows the oldest file in flight.
class Meter {
public:
    using Clock = std::chrono::steady_clock;
    enum class Mode : std::uint8_t { hidden, on_terminal };

    struct File {
        std::string name;
        std::uint64_t size = 0;
        std::uint64_t position = 0; ///< how far the destination has acknowledged
        Clock::time_point began = Clock::now();
        Clock::time_point advanced = began;
    };
    using Entry = std::list<File>::iterator;

    explicit Meter(Mode mode);

    Entry begin(std::string name, std::uint64_t size);
    void end(Entry file);

    /// Redraws if it is time. Gives poll()'s timeout until the next time.
    int refresh();

    /// Makes room for a message.
    void clear();

private:
    [[nodiscard]] bool visible() const;

    bool enabled_;
    bool drawn_ = false;
    Clock::time_point due_;
    std::list<File> files_;
};

} // namespace client::transfer
