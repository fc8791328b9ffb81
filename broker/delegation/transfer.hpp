#pragma once

#include "broker/delegation/depot.hpp"
#include "broker/delegation/destination.hpp"

namespace broker {

/// One approved call of the stand-in.
struct TransferOrder {
    std::string id;
    std::shared_ptr<Route> source;
    Demand source_demand;
    Destination destination;
    std::string command; ///< rebuilt
};

struct TransferResult {
    std::uint32_t status = proto::failure_status;
    std::string errors;
};

/// Runs the command on the destination and joins it to the call's FIFOs, until it ends. Runs on the source's
/// lane. Fails, naming the end, if either cannot be reached or is lost.
Task<TransferResult> carry_transfer(const TransferOrder& order, Depot& depot, Journal& journal);

} // namespace broker
