#pragma once

#include <sys/socket.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

struct bufferevent;
struct event_base;
struct evhttp;
struct evhttp_request;

namespace gpurec::view {

struct Request {
  std::string route;  // What follows the secret path.
  std::map<std::string, std::string, std::less<>> parameters;
};

struct Response {
  std::string body;
  const char* type = "application/json";
};

// Becomes a response with a status in the 400s.
class Refusal : public Error {
 public:
  Refusal(int status, const std::string& text) : Error(text), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

// A socket that listens there. Throws SystemError, which calls the place `name`.
File Listen(const sockaddr_storage& address, socklen_t size, const std::string& name);

// Answers GET. It hangs up on a client that neither sends nor takes anything for as long as
// `patience`. Failures throw Error.
// Threads: one at a time. It has none of its own.
class Server {
 public:
  using Handler = std::function<Response(const Request&)>;

  // On loopback, at the first free port from `port` on, or any for 0. Other users of the machine do
  // not know its random path, and other sites in the browser cannot give its Host.
  Server(uint16_t port, Handler handler, Duration patience = std::chrono::seconds(10));

  // For whoever can reach the socket.
  Server(File listener, Handler handler, Duration patience);

  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // For a client whose first request is still unanswered after half of its patience.
  void OnSlowClient(std::function<void()> observer);

  // Answers what is asked now, and for so much longer.
  void Serve(Duration time);

  uint16_t port() const { return port_; }
  std::string Url() const;

 private:
  struct Free {
    void operator()(event_base* base) const;
    void operator()(evhttp* http) const;
  };

  void Answer(evhttp_request* request);
  void Forget(bufferevent* client);
  void LookAtClients();
  Request Parse(evhttp_request* request) const;

  Handler handler_;
  Duration patience_;
  std::string root_ = "/";
  std::function<void()> on_slow_;
  std::map<bufferevent*, std::chrono::steady_clock::time_point> unanswered_;  // Each is held.
  uint16_t port_ = 0;
  std::unique_ptr<event_base, Free> base_;
  std::unique_ptr<evhttp, Free> http_;
};

}  // namespace gpurec::view
