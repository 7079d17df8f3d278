#include "show/view/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "show/view/page.h"

namespace gpurec::view {
namespace {

constexpr int kPortsToTry = 100;
constexpr int kForbidden = 403;

timeval ToTimeval(Duration time) {
  const int64_t us = std::chrono::ceil<std::chrono::microseconds>(time).count();
  return {us / 1'000'000, us % 1'000'000};
}

// With no descriptor to spare, accepting would fail again at once. Clients wait in the kernel's
// queue until others have gone.
void RestFromAccepting(evconnlistener* listener, void* /*http*/) {
  const timeval rest = ToTimeval(std::chrono::milliseconds(100));
  const auto resume = [](evutil_socket_t /*none*/, int16_t /*events*/, void* resting) {
    evconnlistener_enable(static_cast<evconnlistener*>(resting));
  };
  event_base* base = evconnlistener_get_base(listener);
  if (event_base_once(base, -1, EV_TIMEOUT, resume, listener, &rest) == 0) {
    evconnlistener_disable(listener);
  }
}

// Returns the socket, and sets `port` to the one that it has.
int Listen(uint16_t& port) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (listener < 0) throw SystemError("open a socket", errno);
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  for (int next = port; next <= std::min(port + kPortsToTry, UINT16_MAX); ++next) {
    address.sin_port = htons(static_cast<uint16_t>(next));
    if (bind(listener, generic, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, generic, &size) == 0) {
      port = ntohs(address.sin_port);
      return listener;
    }
    if (errno != EADDRINUSE) break;
  }
  const int code = errno;
  close(listener);
  throw Error("cannot listen on port " + std::to_string(port) + ": " + ErrnoText(code) +
              "; choose another with --port, or any with --port 0");
}

// With any port, since a tunnel may start at another.
bool IsLoopback(std::string_view host) {
  const size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && host[colon] == ':') host = host.substr(0, colon);
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

void Server::Free::operator()(event_base* base) const { event_base_free(base); }
void Server::Free::operator()(evhttp* http) const { evhttp_free(http); }

Server::Server(uint16_t port, Handler handler, Duration patience)
    : handler_(std::move(handler)),
      root_("/" + RandomToken() + "/"),
      port_(port),
      base_(event_base_new()),
      http_(base_ ? evhttp_new(base_.get()) : nullptr) {
  if (!http_) throw SystemError("start a server", errno);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));     // A browser hangs up when it likes.
  evhttp_set_allowed_methods(http_.get(), UINT16_MAX);  // To refuse them in our own words.
  evhttp_set_max_headers_size(http_.get(), kMiB);
  evhttp_set_max_body_size(http_.get(), kKiB);
  const timeval timeout = ToTimeval(patience);
  evhttp_set_timeout_tv(http_.get(), &timeout);
  evhttp_set_gencb(
      http_.get(),
      [](evhttp_request* request, void* self) { static_cast<Server*>(self)->Answer(request); },
      this);
  evhttp_bound_socket* bound = evhttp_accept_socket_with_handle(http_.get(), Listen(port_));
  if (bound == nullptr) throw SystemError("start a server", errno);
  evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), RestFromAccepting);
}

void Server::Serve(Duration time) {
  if (time == Duration::zero()) {
    event_base_loop(base_.get(), EVLOOP_NONBLOCK);
    return;
  }
  const timeval limit = ToTimeval(time);
  event_base_loopexit(base_.get(), &limit);
  event_base_dispatch(base_.get());
}

std::string Server::Url() const { return "http://127.0.0.1:" + std::to_string(port_) + root_; }

void Server::Answer(evhttp_request* request) const {
  int status = HTTP_OK;
  Response response;
  try {
    response = handler_(Parse(request));
  } catch (const std::exception& error) {
    const auto* refusal = dynamic_cast<const Refusal*>(&error);
    status = refusal != nullptr ? refusal->status() : HTTP_INTERNAL;
    response = {std::string(error.what()) + '\n', "text/plain; charset=utf-8"};
  }
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", response.type);
  evhttp_add_header(headers, "Cache-Control", "no-store");
  evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
  evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
  if (status == HTTP_BADMETHOD) evhttp_add_header(headers, "Allow", "GET");
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(),
                 response.body.size());
  }
  evhttp_send_reply(request, status, nullptr, nullptr);
}

Request Server::Parse(evhttp_request* request) const {
  if (!IsLoopback(OrEmpty(evhttp_find_header(evhttp_request_get_input_headers(request), "Host")))) {
    throw Refusal(kForbidden, "the Host must be localhost; from elsewhere, use ssh -L");
  }
  const evhttp_uri* uri = evhttp_request_get_evhttp_uri(request);
  const std::string_view path = OrEmpty(uri != nullptr ? evhttp_uri_get_path(uri) : nullptr);
  if (!path.starts_with(root_)) {
    throw Refusal(HTTP_NOTFOUND, "open the whole address that gpurec view printed");
  }
  if (evhttp_request_get_command(request) != EVHTTP_REQ_GET) {
    throw Refusal(HTTP_BADMETHOD, "only GET is answered");
  }
  evkeyvalq pairs{};
  if (evhttp_parse_query_str(OrEmpty(evhttp_uri_get_query(uri)), &pairs) != 0) {
    throw Refusal(HTTP_BADREQUEST, "the query is not a series of name=value");
  }
  Request parsed{.route = std::string(path.substr(root_.size()))};
  for (const evkeyval* pair = pairs.tqh_first; pair != nullptr; pair = pair->next.tqe_next) {
    parsed.parameters[pair->key] = pair->value;
  }
  evhttp_clear_headers(&pairs);
  return parsed;
}

}  // namespace gpurec::view
