#include "base/net/http.h"

#include <curl/curl.h>
#include <openssl/ssl.h>
#include <re2/re2.h>

#include <array>

#include "base/files.h"

namespace podstage {
namespace {

constexpr std::size_t largest_http_body = 16 * mib;

// What libcurl's callbacks fill in.
struct Exchange {
  const HttpRequest& request;
  CURL* handle = nullptr;
  HttpResponse response;
  std::optional<Error> refusal;
  Duration limit{};
  SteadyClock::time_point deadline;

  void wait_for(Duration duration) { deadline = SteadyClock::now() + (limit = duration); }
};

// It holds the open connections.
using Multi = Handle<CURLM, curl_multi_cleanup>;

// Under TLS 1.3 a server refuses the client's certificate only after the handshake. libcurl then reports an error
// in reading, as for any broken connection, so the alert itself is noted. A request stays on one thread.
thread_local bool got_tls_alert = false;

void note_stage(void* noted, HttpStage stage) {
  if (noted != nullptr) *static_cast<HttpStage*>(noted) = stage;
}

int begin_tcp(void* stage, curl_socket_t /*socket*/, curlsocktype /*purpose*/) {
  note_stage(stage, HttpStage::tcp);
  return CURL_SOCKOPT_OK;
}

int begin_http(void* stage, char* /*peer*/, char* /*own*/, int /*peer_port*/, int /*own_port*/) {
  note_stage(stage, HttpStage::http);
  return CURL_PREREQFUNC_OK;
}

CURLcode begin_tls(CURL* /*handle*/, void* context, void* stage) {
  note_stage(stage, HttpStage::tls);
  SSL_CTX_set_info_callback(static_cast<SSL_CTX*>(context), [](const SSL*, int where, int alert) {
    if (where == SSL_CB_READ_ALERT && alert >> 8 == SSL3_AL_FATAL) got_tls_alert = true;
  });
  return CURLE_OK;
}

std::size_t receive_header(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    long status = 0;
    curl_easy_getinfo(exchange.handle, CURLINFO_RESPONSE_CODE, &status);
    exchange.response = {.status = static_cast<int>(status)};  // Forgets an interim response.
  } else if (const auto field = cut(line, ':')) {
    std::string& value = exchange.response.headers[to_lower(field->first)];
    value.append(value.empty() ? "" : ", ").append(trim(field->second));
  }
  return size;
}

Result<> take_body(Exchange& exchange, std::string_view bytes) {
  if (exchange.request.sink && exchange.response.ok()) {
    TRY(exchange.request.sink(exchange.response, bytes));
    exchange.wait_for(exchange.request.timeout);
    return {};
  }
  exchange.response.body.append(bytes);
  if (exchange.response.body.size() <= largest_http_body) return {};
  return fail(fmt::format("the answer is larger than the limit of {}", format_bytes(largest_http_body)));
}

std::size_t receive_body(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  const auto taken = take_body(exchange, {data, size});
  if (!taken) exchange.refusal = taken.error();
  return taken ? size : 0;
}

using HeaderList = Handle<curl_slist, curl_slist_free_all>;

Result<HeaderList> make_header_list(const HttpHeaders& headers) {
  HeaderList list{curl_slist_append(nullptr, "Expect:")};  // Saves a round trip before a large body.
  for (const auto& [name, value] : headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      return fail(fmt::format("the {} header would hold a line break", name));
    }
    curl_slist_append(list.get(), line.c_str());
  }
  return list;
}

Result<> set_tls(CURL* handle, const HttpTls& tls) {
  const auto set_text = [&](CURLoption option, std::string text) {
    curl_blob blob{.data = text.data(), .len = text.size(), .flags = CURL_BLOB_COPY};
    if (!text.empty()) curl_easy_setopt(handle, option, &blob);
  };
  std::string authorities = tls.ca_text;
  for (const fs::path& file : tls.ca_files) authorities += TRY(read_file(file)) + "\n";
  // Not the paths compiled into libcurl, which are those of the distribution that built it.
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH}) {
    curl_easy_setopt(handle, option, static_cast<const char*>(nullptr));
  }
  set_text(CURLOPT_CAINFO_BLOB, authorities);
  set_text(CURLOPT_PROXY_CAINFO_BLOB, authorities);
  set_text(CURLOPT_SSLCERT_BLOB, tls.certificate_text);
  set_text(CURLOPT_SSLKEY_BLOB, tls.key_text);
  if (!tls.certificate_file.empty()) curl_easy_setopt(handle, CURLOPT_SSLCERT, tls.certificate_file.c_str());
  if (!tls.key_file.empty()) curl_easy_setopt(handle, CURLOPT_SSLKEY, tls.key_file.c_str());
  curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, begin_tls);
  curl_easy_setopt(handle, CURLOPT_KEYPASSWD, "");  // An encrypted key must fail, not prompt.
  curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, tls.verify ? 1L : 0L);
  curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, tls.verify && tls.verify_name ? 2L : 0L);
  return {};
}

void set_request(CURL* handle, const HttpRequest& request) {
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "podstage");
  curl_easy_setopt(handle, CURLOPT_PROXY, request.proxy.c_str());
  curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
  curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);  // A stop does not wait for a hung name lookup.
  if (!request.socket.empty()) curl_easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, request.socket.c_str());
  note_stage(request.stage, HttpStage::name);
  curl_easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, begin_tcp);
  curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, begin_http);
  for (const CURLoption option : {CURLOPT_SOCKOPTDATA, CURLOPT_SSL_CTX_DATA, CURLOPT_PREREQDATA}) {
    curl_easy_setopt(handle, option, request.stage);
  }
  if (request.sink) curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, static_cast<long>(256 * kib));
  if (request.method == "HEAD") {
    curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET") {
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.data());
  }
}

// The multi interface, because only it can be woken by a stop request.
Result<CURLcode> perform(const Multi& multi, Exchange& exchange, const std::stop_token& stop) {
  got_tls_alert = false;
  curl_multi_add_handle(multi.get(), exchange.handle);
  const ScopeGuard detach([&] { curl_multi_remove_handle(multi.get(), exchange.handle); });
  const std::stop_callback wake(stop, [&] { curl_multi_wakeup(multi.get()); });
  while (!stop.stop_requested()) {
    int count = 0;
    if (const CURLMcode code = curl_multi_perform(multi.get(), &count)) return fail(curl_multi_strerror(code));
    if (const CURLMsg* done = curl_multi_info_read(multi.get(), &count)) return done->data.result;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(exchange.deadline - SteadyClock::now());
    if (left.count() <= 0) return CURLE_OPERATION_TIMEDOUT;
    curl_multi_poll(multi.get(), nullptr, 0, static_cast<int>(left.count()), nullptr);
  }
  return interrupted();
}

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const Handle<char, curl_free> owned{text};
  return text ? text : "";
}

// Before libcurl sees it, as its complaint would quote the address, password and all.
Result<> check_proxy(const std::string& proxy) {
  if (proxy.empty()) return {};
  const Handle<CURLU, curl_url_cleanup> parsed{curl_url()};
  const Strings schemes{"http", "https", "socks", "socks4", "socks4a", "socks5", "socks5h"};
  const std::string url = contains(proxy, "://") ? proxy : "http://" + proxy;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK &&
      has_item(schemes, url_part(parsed.get(), CURLUPART_SCHEME))) {
    return {};
  }
  return fail("the proxy's address is not valid",
              "write it as http://[user:password@]host:port, with special characters percent-encoded");
}

bool is_tls_fault(CURLcode code) {
  return got_tls_alert || code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
         code == CURLE_SSL_CACERT_BADFILE;
}

// libcurl's words for a failed connection hold its duration, which would make each attempt's message a new one.
std::string reason_for(CURLcode code, CURL* handle, std::string_view words) {
  long error_number = 0;
  curl_easy_getinfo(handle, CURLINFO_OS_ERRNO, &error_number);
  if (code == CURLE_COULDNT_CONNECT && error_number != 0) {
    return "cannot connect: " + std::generic_category().message(static_cast<int>(error_number));
  }
  // Without the time that it took, which would make each failure look like a new one.
  static const RE2 time_taken(R"( after \d+ (ms|milliseconds))");
  std::string reason(words.empty() ? curl_easy_strerror(code) : trim(words));
  RE2::GlobalReplace(&reason, time_taken, "");
  return reason;
}

Result<HttpResponse> request_on(const Multi& multi, const HttpRequest& request, const std::stop_token& stop) {
  // A query may hold a signature, so errors name only the host.
  const auto url = parse_url(request.url);
  if (!url) return fail("the address is not an http or https URL");
  TRY(check_proxy(request.proxy));
  const HeaderList headers = TRY(make_header_list(request.headers));
  std::array<char, CURL_ERROR_SIZE> reason{};
  const Handle<CURL, curl_easy_cleanup> handle{curl_easy_init()};
  if (!handle || !multi) return fail(ErrorKind::system, "cannot start libcurl");
  Exchange exchange{.request = request, .handle = handle.get()};
  exchange.wait_for(std::max(request.timeout, request.first_byte_timeout));
  set_request(handle.get(), request);
  TRY(set_tls(handle.get(), request.tls));
  curl_easy_setopt(handle.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle.get(), CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(handle.get(), CURLOPT_HEADERFUNCTION, receive_header);
  curl_easy_setopt(handle.get(), CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(handle.get(), CURLOPT_WRITEFUNCTION, receive_body);
  curl_easy_setopt(handle.get(), CURLOPT_WRITEDATA, &exchange);

  const CURLcode code = TRY(perform(multi, exchange, stop));
  if (exchange.refusal) return fail(*exchange.refusal);
  if (code == CURLE_OPERATION_TIMEDOUT) {
    return fail(ErrorKind::timed_out,
                fmt::format("no answer from {} within {}", url->authority(), format_duration(exchange.limit)));
  }
  if (code != CURLE_OK) {
    const ErrorKind kind = is_tls_fault(code) ? ErrorKind::tls : ErrorKind::unreachable;
    return fail(
        kind, fmt::format("request to {} failed: {}", url->authority(), reason_for(code, handle.get(), reason.data())));
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(handle.get(), CURLINFO_REDIRECT_URL, &redirect);
  if (redirect) exchange.response.redirect = redirect;
  return std::move(exchange.response);
}

class PersistentHttp final : public Http {
 public:
  Result<HttpResponse> send(const HttpRequest& request, const std::stop_token& stop) override {
    Multi multi = take();
    auto response = request_on(multi, request, stop);
    // A connection keeps the client certificate that it began with, also when that has expired or been renewed.
    constexpr int unauthorized = 401;
    const std::scoped_lock lock(mutex_);
    if (response && response->status != unauthorized) {
      idle_.push_back(std::move(multi));
    } else {
      idle_.clear();
    }
    return response;
  }

 private:
  Multi take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return Multi{curl_multi_init()};
    Multi multi = std::move(idle_.back());
    idle_.pop_back();
    return multi;
  }

  std::mutex mutex_;
  std::vector<Multi> idle_;
};

}  // namespace

std::string HttpResponse::header(std::string_view lower_case_name) const {
  const auto found = headers.find(lower_case_name);
  return found == headers.end() ? "" : found->second;
}

Result<HttpResponse> http_request(const HttpRequest& request, const std::stop_token& stop) {
  return request_on(Multi{curl_multi_init()}, request, stop);
}

std::unique_ptr<Http> make_persistent_http() { return std::make_unique<PersistentHttp>(); }

std::string url_encode(std::string_view text) {
  if (text.empty()) return {};  // To libcurl, a length of zero means "measure it".
  return Handle<char, curl_free>{curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))}.get();
}

std::optional<Url> parse_url(const std::string& text) {
  const Handle<CURLU, curl_url_cleanup> parsed{curl_url()};
  if (text.find('\0') != std::string::npos) return std::nullopt;
  if (curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) return std::nullopt;
  Url url{.scheme = url_part(parsed.get(), CURLUPART_SCHEME),
          .host = to_lower(url_part(parsed.get(), CURLUPART_HOST)),
          .port = url_part(parsed.get(), CURLUPART_PORT),
          .path = url_part(parsed.get(), CURLUPART_PATH),
          .has_credentials = !url_part(parsed.get(), CURLUPART_USER).empty()};
  if (url.scheme != "http" && url.scheme != "https") return std::nullopt;
  return url;
}

}  // namespace podstage
