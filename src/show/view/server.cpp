#include "show/view/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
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

File ListenOnLoopback(uint16_t port) {
  sockaddr_storage address{};
  for (int next = port;; ++next) {
    reinterpret_cast<sockaddr_in&>(address) = {
        AF_INET, htons(static_cast<uint16_t>(next)), {htonl(INADDR_LOOPBACK)}};
    try {
      return Listen(address, sizeof(sockaddr_in), "port " + std::to_string(port));
    } catch (const SystemError& error) {
      if (error.code() == EADDRINUSE && next < std::min(port + kPortsToTry, UINT16_MAX)) continue;
      throw Error(std::string(error.what()) + "; choose another with --port, or any with --port 0");
    }
  }
}

// Both families have it in one place.
uint16_t PortOf(const File& listener) {
  sockaddr_in6 address{};
  socklen_t size = sizeof(address);
  getsockname(listener.descriptor(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

// With any port, since a tunnel may start at another.
bool IsLoopback(std::string_view host) {
  const size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && host[colon] == ':') host = host.substr(0, colon);
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

File Listen(const sockaddr_storage& address, socklen_t size, const std::string& name) {
  const int descriptor = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (descriptor < 0) throw SystemError("listen on " + name, errno);
  File listener(descriptor, name);
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  if (bind(descriptor, reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      listen(descriptor, SOMAXCONN) != 0) {
    throw SystemError("listen on " + name, errno);
  }
  return listener;
}

void Server::Free::operator()(event_base* base) const { event_base_free(base); }
void Server::Free::operator()(evhttp* http) const { evhttp_free(http); }

Server::Server(uint16_t port, Handler handler, Duration patience)
    : Server(ListenOnLoopback(port), std::move(handler), patience) {
  root_ += RandomToken() + "/";
  evhttp_set_max_headers_size(http_.get(), kMiB);  // Other servers on this host may set cookies.
}

Server::Server(File listener, Handler handler, Duration patience)
    : handler_(std::move(handler)),
      patience_(patience),
      port_(PortOf(listener)),
      base_(event_base_new()),
      http_(base_ ? evhttp_new(base_.get()) : nullptr) {
  if (!http_) throw SystemError("start a server", errno);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));     // A browser hangs up when it likes.
  evhttp_set_allowed_methods(http_.get(), UINT16_MAX);  // To refuse them in our own words.
  evhttp_set_max_headers_size(http_.get(), 16 * kKiB);
  evhttp_set_max_body_size(http_.get(), kKiB);
  const timeval timeout = ToTimeval(patience);
  evhttp_set_timeout_tv(http_.get(), &timeout);
  evhttp_set_gencb(
      http_.get(),
      [](evhttp_request* request, void* self) { static_cast<Server*>(self)->Answer(request); },
      this);
  evhttp_bound_socket* bound = evhttp_accept_socket_with_handle(http_.get(), listener.descriptor());
  if (bound == nullptr) throw SystemError("start a server", errno);
  listener.Disown();
  evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), RestFromAccepting);
}

Server::~Server() {
  while (!unanswered_.empty()) Forget(unanswered_.begin()->first);
}

void Server::OnSlowClient(std::function<void()> observer) {
  on_slow_ = std::move(observer);
  const auto admit = [](event_base* base, void* self) {
    bufferevent* client = bufferevent_socket_new(base, -1, 0);
    if (client == nullptr) return client;
    bufferevent_incref(client);
    static_cast<Server*>(self)->unanswered_[client] = std::chrono::steady_clock::now();
    return client;
  };
  evhttp_set_bevcb(http_.get(), admit, this);
}

void Server::Forget(bufferevent* client) {
  if (unanswered_.erase(client) > 0) bufferevent_decref(client);
}

// The library does not say when it drops a client, but it takes the callbacks away.
void Server::LookAtClients() {
  const auto now = std::chrono::steady_clock::now();
  for (const auto& [client, since] : std::map(unanswered_)) {
    bufferevent_event_cb on_event = nullptr;
    bufferevent_getcb(client, nullptr, nullptr, &on_event, nullptr);
    if (on_event != nullptr && now - since < patience_ / 2) continue;
    if (on_event != nullptr) on_slow_();
    Forget(client);
  }
}

void Server::Serve(Duration time) {
  LookAtClients();
  if (time == Duration::zero()) {
    event_base_loop(base_.get(), EVLOOP_NONBLOCK);
    return;
  }
  const timeval limit = ToTimeval(time);
  event_base_loopexit(base_.get(), &limit);
  event_base_dispatch(base_.get());
}

std::string Server::Url() const { return "http://127.0.0.1:" + std::to_string(port_) + root_; }

void Server::Answer(evhttp_request* request) {
  const auto on_sent = [](evhttp_request* sent, void* self) {
    static_cast<Server*>(self)->Forget(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(sent)));
  };
  evhttp_request_set_on_complete_cb(request, on_sent, this);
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
  const char* host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
  if (root_ != "/" && !IsLoopback(OrEmpty(host))) {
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
