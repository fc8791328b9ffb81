#include "client/link/kerberos.hpp"

#include "proto/base/os.hpp"

#include <dlfcn.h>
#include <gssapi/gssapi.h>

namespace client {
namespace {

void* gssapi_symbol(const char* name) {
    // Never unloaded, as it registers handlers for threads and for exit.
    static void* const library = ::dlopen(proto::os::gssapi_library(), RTLD_LAZY | RTLD_LOCAL);
    void* const symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
    if (symbol == nullptr) {
        proto::fail(proto::os::gssapi_library(), " is not installed");
    }
    return symbol;
}

/// A function or variable of the library's, with the type that its header gives it.
#define GSSAPI(name) (*reinterpret_cast<decltype(&(name))>(gssapi_symbol(#name)))

gss_OID kerberos_oid() {
    return *static_cast<gss_OID*>(gssapi_symbol("gss_mech_krb5"));
}

gss_buffer_desc lend(const std::string& bytes) {
    return {bytes.size(), const_cast<char*>(bytes.data())};
}

std::string take(gss_buffer_desc& buffer) {
    const char* const start = static_cast<const char*>(buffer.value);
    std::string bytes(start, start + buffer.length);
    OM_uint32 minor = 0;
    GSSAPI(gss_release_buffer)(&minor, &buffer);
    return bytes;
}

/// `minor` is read only after the call that gave `major`.
void check_status(OM_uint32 major, const OM_uint32& minor) {
    if (GSS_ERROR(major) != 0) {
        OM_uint32 ignored = 0;
        OM_uint32 more = 0;
        gss_buffer_desc text{};
        const bool has_detail = minor != 0;
        GSSAPI(gss_display_status)(&ignored, has_detail ? minor : major,
                                   has_detail ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, kerberos_oid(), &more,
                                   &text);
        proto::fail(text.length == 0 ? "the library gave no reason" : take(text));
    }
}

class GssName {
public:
    GssName() = default;
    GssName(const std::string& text, gss_OID type) {
        OM_uint32 minor = 0;
        gss_buffer_desc buffer = lend(text);
        if (!text.empty()) {
            check_status(GSSAPI(gss_import_name)(&minor, &buffer, type, &handle), minor);
        }
    }
    GssName(const GssName&) = delete;
    GssName& operator=(const GssName&) = delete;
    ~GssName() {
        OM_uint32 minor = 0;
        release_(&minor, &handle);
    }

    gss_name_t handle = GSS_C_NO_NAME;

private:
    decltype(&gss_release_name) release_ = &GSSAPI(gss_release_name);
};

} // namespace

struct KerberosContext::State {
    ~State() {
        OM_uint32 minor = 0;
        delete_context(&minor, &context, GSS_C_NO_BUFFER);
        release_credentials(&minor, &credentials);
    }

    proto::Kerberos settings;
    gss_cred_id_t credentials = GSS_C_NO_CREDENTIAL;
    gss_ctx_id_t context = GSS_C_NO_CONTEXT;
    decltype(&gss_delete_sec_context) delete_context = &GSSAPI(gss_delete_sec_context);
    decltype(&gss_release_cred) release_credentials = &GSSAPI(gss_release_cred);
};

KerberosContext::KerberosContext(proto::Kerberos settings) : state_(new State{std::move(settings)}) {
    const GssName wanted(state_->settings.client_identity, GSSAPI(GSS_C_NT_USER_NAME));
    gss_OID_set_desc mechanisms{1, kerberos_oid()};
    OM_uint32 minor = 0;
    check_status(GSSAPI(gss_acquire_cred)(&minor, wanted.handle, GSS_C_INDEFINITE, &mechanisms,
                                          GSS_C_INITIATE, &state_->credentials, nullptr, nullptr),
                 minor);
}

KerberosContext::~KerberosContext() = default;

std::string KerberosContext::principal() const {
    GssName name;
    OM_uint32 minor = 0;
    OM_uint32 seconds_left = 0;
    check_status(
        GSSAPI(gss_inquire_cred)(&minor, state_->credentials, &name.handle, &seconds_left, nullptr, nullptr),
        minor);
    if (seconds_left == 0) {
        proto::fail("the ticket has expired");
    }
    gss_buffer_desc text{};
    check_status(GSSAPI(gss_display_name)(&minor, name.handle, &text, nullptr), minor);
    return take(text);
}

proto::LocalResult KerberosContext::next_token(const std::string& service, const std::string& server_token) {
    const GssName server(service, GSSAPI(GSS_C_NT_HOSTBASED_SERVICE));
    const OM_uint32 flags =
        GSS_C_MUTUAL_FLAG | GSS_C_INTEG_FLAG | (state_->settings.delegates ? GSS_C_DELEG_FLAG : 0);
    gss_buffer_desc input = lend(server_token);
    gss_buffer_desc output{};
    OM_uint32 minor = 0;
    const OM_uint32 major = GSSAPI(gss_init_sec_context)(
        &minor, state_->credentials, &state_->context, server.handle, kerberos_oid(), flags, 0,
        GSS_C_NO_CHANNEL_BINDINGS, server_token.empty() ? GSS_C_NO_BUFFER : &input, nullptr, &output, nullptr,
        nullptr);
    std::string token = take(output);
    check_status(major, minor);
    return {.output = std::move(token), .complete = major == GSS_S_COMPLETE};
}

std::string KerberosContext::sign(const std::string& data) const {
    gss_buffer_desc input = lend(data);
    gss_buffer_desc mic{};
    OM_uint32 minor = 0;
    check_status(GSSAPI(gss_get_mic)(&minor, state_->context, GSS_C_QOP_DEFAULT, &input, &mic), minor);
    return take(mic);
}

#undef GSSAPI

} // namespace client
