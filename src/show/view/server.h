#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/error.h"
#include "base/units.h"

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

// Answers GET on loopback. Other users of the machine do not know its random path, and other sites
// in the browser cannot give its Host.
// Threads: one at a time. It has none of its own.
class Server {
 public:
  using Handler = std::function<Response(const Request&)>;

  // Takes the first free port from `port` on, or any for 0. It hangs up on a client that neither
  // sends nor takes anything for as long as `patience`. Throws Error.
  Server(uint16_t port, Handler handler, Duration patience = std::chrono::seconds(10));
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() = default;

  // Answers what is asked now, and for so much longer.
  void Serve(Duration time);

  uint16_t port() const { return port_; }
  std::string Url() const;

 private:
  struct Free {
    void operator()(event_base* base) const;
    void operator()(evhttp* http) const;
  };

  void Answer(evhttp_request* request) const;
  Request Parse(evhttp_request* request) const;

  Handler handler_;
  std::string root_;
  uint16_t port_ = 0;
  std::unique_ptr<event_base, Free> base_;
  std::unique_ptr<evhttp, Free> http_;
};

}  // namespace gpurec::view
