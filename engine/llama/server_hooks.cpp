#include "server_hooks.h"

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "deferred_signals.h"
#include "fault.h"
#include "gpu_health.h"
#include "output_files.h"
#include "server-context.h"
#include "server-hooks.h"

using namespace std::chrono_literals;
using Handler = server_http_context::handler_t;

namespace {

json make_error(int status, const char* type, const std::string& message) {
  return {{"code", status}, {"type", type}, {"message", message}};
}

json make_fault_error(const Fault& fault) { return make_error(503, "gpu_fault", fault.cause + ": " + fault.detail); }

server_http_res_ptr make_error_response(const json& error) {
  auto response = std::make_unique<server_http_res>();
  response->status = error.at("code").get<int>();
  response->data = safe_json_to_str(json{{"error", error}});
  return response;
}

// Without this, a request waits for its result until the client disconnects, and shutdown waits for the
// request. After a fault a queued request gets no result, because the main loop may have ended.
std::function<bool()> wrap_should_stop(const std::function<bool()>& is_connection_closed) {
  const auto exit_delay = get_raised_fault() ? nullptr : std::make_shared<FaultExitDelay>();
  return [is_connection_closed, exit_delay] { return get_raised_fault() || is_shutdown_requested() || is_connection_closed(); };
}

// llama.cpp ends a stopped stream with no event, which a client cannot distinguish from a complete response.
void end_stream_with_fault(server_http_res& response, bool is_anthropic_api) {
  if (response.content_type != "text/event-stream") return;
  response.next = [next = std::move(response.next), is_anthropic_api](std::string& chunk) {
    const bool has_more = next(chunk);
    if (has_more || !chunk.empty() || !get_raised_fault()) return has_more;
    const json error = make_fault_error(*get_raised_fault());
    chunk =
        is_anthropic_api ? format_anthropic_sse({{"event", "error"}, {"data", error}}) : format_oai_sse(json{{"error", error}});
    return false;
  };
}

// llama.cpp reports success if the write fails only when the file is closed.
std::optional<WriteFailure> take_slot_save_failure(const server_http_req& request) {
  if (!request.path.contains("/slots/") || request.get_param("action") != "save") return {};
  try {
    return take_write_failure("/" + json::parse(request.body).at("filename").get<std::string>());
  } catch (const std::exception&) {
    // The handler has rejected this body.
    return {};
  }
}

// Checks for a fault before each request, because an idle server waits for no GPU work.
Handler wrap_handler(const Handler& handler) {
  return [handler](const server_http_req& request) {
    if (!check_gpu_health()) return make_error_response(make_fault_error(*get_raised_fault()));
    server_http_res_ptr response = handler(request);
    // Nothing of a stream has been sent yet.
    if (get_raised_fault() && (response->status >= 500 || response->is_stream() || response->data.empty())) {
      return make_error_response(make_fault_error(*get_raised_fault()));
    }
    if (response->is_stream()) {
      end_stream_with_fault(*response, request.path.ends_with("/v1/messages"));
      return response;
    }
    if (is_shutdown_requested() && response->data.empty()) {
      return make_error_response(make_error(503, "unavailable_error", "the server is stopping"));
    }
    if (const auto failure = take_slot_save_failure(request)) {
      return make_error_response(
          make_error(failure->is_out_of_space() ? 507 : 500, "server_error", "disk-full: " + failure->detail));
    }
    return response;
  };
}

// Upstream lets any web page call a server that has no API key. A router's children reject all origins.
void restrict_cors_origins(common_params& params) {
  if (params.api_keys.empty() && !params.cors_origins_explicit && !getenv(SERVER_ENV_ROUTER_PORT)) {
    params.cors_origins = "localhost";
  }
}

// start_loop() discards a terminate() that preceded it, so terminate() is repeated until the loop ends.
void run_main_loop(server_context& server) {
  std::mutex mutex;
  const std::jthread shutdown_poller([&server, &mutex](std::stop_token stop_token) {
    std::unique_lock lock(mutex);
    std::condition_variable_any condition;
    while (!condition.wait_for(lock, stop_token, 1s, [&] { return stop_token.stop_requested(); })) {
      if (is_shutdown_requested()) server.terminate();
    }
  });
  server.start_loop();
}

}  // namespace

void install_server_hooks() {
  g_server_hooks = {.adjust_params = restrict_cors_origins,
                    .wrap_handler = wrap_handler,
                    .wrap_should_stop = wrap_should_stop,
                    .run_main_loop = run_main_loop};
}
