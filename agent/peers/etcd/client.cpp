#include "peers/etcd/client.h"

#include "base/files.h"
#include "base/text.h"
#include "etcd.grpc.pb.h"
#include "peers/grpc/call.h"

namespace podstage {
namespace {

namespace pb = etcdserverpb;

constexpr std::chrono::seconds call_limit{5};
constexpr std::chrono::hours bulk_limit{1};

pb::Id id_message(std::uint64_t id) {
  pb::Id message;
  message.set_id(id);
  return message;
}

EtcdMembers members_in(const auto& reply) {
  EtcdMembers members;
  for (const pb::Member& one : reply.members()) {
    members.push_back({one.id(), one.name(), Strings(one.peer_urls().begin(), one.peer_urls().end()),
                       Strings(one.client_urls().begin(), one.client_urls().end()), one.is_learner()});
  }
  return members;
}

Result<std::shared_ptr<grpc::ChannelCredentials>> credentials_for(const Url& url, const HttpTls& tls) {
  if (url.scheme == "http") return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions texts{tls.ca_text, tls.key_text, tls.certificate_text};
  for (const fs::path& file : tls.ca_files) texts.pem_root_certs += TRY(read_file(file)) + '\n';
  if (!tls.key_file.empty()) texts.pem_private_key = TRY(read_file(tls.key_file));
  if (!tls.certificate_file.empty()) texts.pem_cert_chain = TRY(read_file(tls.certificate_file));
  return grpc::SslCredentials(texts);
}

class GrpcEtcd final : public EtcdClient {
 public:
  GrpcEtcd(const std::string& url, HttpTls tls) : url_(parse_url(url).value_or(Url{})), tls_(std::move(tls)) {}

  Result<std::vector<EtcdEntry>> list(const std::string& prefix, const Stop& stop) override {
    pb::KeyRange range;
    range.set_first(prefix);
    range.set_end(prefix);
    ++range.mutable_end()->back();
    const pb::Entries reply = TRY(call("read a key", &pb::KV::Stub::Range, range, stop));
    std::vector<EtcdEntry> entries;
    for (const pb::Entry& entry : reply.entries()) entries.push_back({entry.key(), entry.value(), entry.changed_at()});
    return entries;
  }

  Result<> replace(const EtcdEntry& entry, const Stop& stop) override {
    pb::Transaction transaction;
    pb::Transaction::Test& unchanged = *transaction.add_tests();
    unchanged.set_field(2);
    unchanged.set_key(entry.key);
    unchanged.set_changed_at(entry.revision);
    pb::Transaction::Put& put = *transaction.add_if_all_hold()->mutable_put();
    put.set_key(entry.key);
    put.set_value(entry.value);
    put.set_lease(entry.lease);
    if (TRY(call("write a key", &pb::KV::Stub::Txn, transaction, stop)).held()) return {};
    return fail(ErrorKind::refused, "another server has changed a key in etcd at the same moment");
  }

  Result<std::uint64_t> grant_lease(std::chrono::seconds lifetime, const Stop& stop) override {
    pb::Lifetime request;
    request.set_seconds(lifetime.count());
    return TRY(call("grant a lease", &pb::Lease::Stub::LeaseGrant, request, stop)).id();
  }

  Result<> renew_lease(std::uint64_t lease, const Stop& stop) override {
    StoppableContext context(stop, call_limit);
    pb::Lease::Stub stub(TRY(channel()));
    const auto stream = stub.LeaseKeepAlive(&context);
    pb::LeaseState state;
    if (stream->Write(id_message(lease))) stream->Read(&state);
    stream->WritesDone();
    TRY(check(stream->Finish(), "renew a lease", stop));
    return state.seconds() > 0 ? Result<>{} : fail(ErrorKind::refused, "the lease in etcd has expired");
  }

  Result<> revoke_lease(std::uint64_t lease, const Stop& stop) override {
    return order("end a lease", &pb::Lease::Stub::LeaseRevoke, id_message(lease), stop);
  }

  Result<EtcdMembers> members(View view, const Stop& stop) override {
    pb::Consistency request;
    request.set_needs_quorum(view == View::agreed);
    return members_in(TRY(call("list its members", &pb::Cluster::Stub::MemberList, request, stop)));
  }

  Result<EtcdMembers> add_learner(const std::string& peer_url, const Stop& stop) override {
    pb::NewMember request;
    request.add_peer_urls(peer_url);
    request.set_is_learner(true);
    return members_in(TRY(call("add a member", &pb::Cluster::Stub::MemberAdd, request, stop)));
  }

  Result<> promote_member(MemberId id, const Stop& stop) override {
    return order("promote a member", &pb::Cluster::Stub::MemberPromote, id_message(id), stop);
  }

  Result<> remove_member(MemberId id, const Stop& stop) override {
    return order("remove a member", &pb::Cluster::Stub::MemberRemove, id_message(id), stop);
  }

  Result<> move_member(MemberId id, const std::string& peer_url, const Stop& stop) override {
    pb::MovedMember request;
    request.set_id(id);
    request.add_peer_urls(peer_url);
    return order("change a member's address", &pb::Cluster::Stub::MemberUpdate, request, stop);
  }

  Result<EtcdStatus> status(const Stop& stop) override {
    const pb::MemberStatus reply = TRY(call("tell its state", &pb::Maintenance::Stub::Status, {}, stop));
    EtcdStatus state{reply.header().member(), reply.leader(), reply.is_learner(), reply.version(), reply.size(),
                     reply.size_in_use(),     reply.applied()};
    // etcd lists each member's alarms as text.
    for (const std::string& fault : reply.faults()) {
      state.faults.emplace_back(trim(fault));
      state.lacks_space |= contains(fault, fmt::to_string(state.id)) && contains(fault, "NOSPACE");
    }
    return state;
  }

  Result<> hand_leadership_to(MemberId id, const Stop& stop) override {
    return order("pass its leadership to another member", &pb::Maintenance::Stub::MoveLeader, id_message(id), stop);
  }

  Result<> defragment(const Stop& stop) override {
    return order("defragment its database", &pb::Maintenance::Stub::Defragment, {}, stop, bulk_limit);
  }

  Result<> clear_space_alarm(MemberId id, const Stop& stop) override {
    pb::AlarmOrder request;
    request.set_action(2);
    request.set_member(id);
    request.set_alarm(1);
    return order("clear its alarm", &pb::Maintenance::Stub::Alarm, request, stop);
  }

  Result<> snapshot(const Sink& sink, const Stop& stop) override {
    StoppableContext context(stop, bulk_limit);
    pb::Maintenance::Stub stub(TRY(channel()));
    const auto stream = stub.Snapshot(&context, {});
    Result<> taken;
    for (pb::Piece piece; taken && stream->Read(&piece);) taken = sink(piece.data());
    if (!taken) context.TryCancel();
    const grpc::Status ended = stream->Finish();
    return taken ? check(ended, "send a snapshot", stop) : taken;
  }

 private:
  Result<std::shared_ptr<grpc::Channel>> channel() {
    const std::scoped_lock lock(mutex_);
    if (channel_) return channel_;
    if (url_.host.empty()) return fail("the address of etcd is not an http or https URL");
    start_grpc();
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // A new channel must not inherit an old one's back-off.
    // A fixed window: gRPC would otherwise let a snapshot fill ever more memory.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 * mib);
    return channel_ = grpc::CreateCustomChannel(url_.authority(), TRY(credentials_for(url_, tls_)), arguments);
  }

  Result<> check(const grpc::Status& status, std::string_view action, const Stop& stop) {
    if (status.ok()) return {};
    if (stop.stop_requested()) return interrupted();
    const std::string who = "etcd at " + url_.authority();
    constexpr std::string_view own_words = "etcdserver: ";  // All other messages are gRPC's, about the connection.
    if (const std::string words = status.error_message(); words.starts_with(own_words)) {
      return fail(ErrorKind::refused, fmt::format("{} cannot {}: {}", who, action, words.substr(own_words.size())));
    }
    const std::scoped_lock lock(mutex_);
    channel_.reset();
    if (status.error_code() == grpc::DEADLINE_EXCEEDED)
      return fail(ErrorKind::timed_out, fmt::format("{} does not {} in time", who, action));
    if (status.error_code() == grpc::UNAVAILABLE) return fail(ErrorKind::unreachable, who + " does not answer");
    return fail(ErrorKind::system, fmt::format("{} cannot {}: {}", who, action, status.error_message()));
  }

  template <class Stub, class Request, class Reply>
  Result<Reply> call(std::string_view action,
                     grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
                     const std::type_identity_t<Request>& request, const Stop& stop, Duration limit = call_limit) {
    StoppableContext context(stop, limit);
    Stub stub(TRY(channel()));
    Reply reply;
    TRY(check((stub.*method)(&context, request, &reply), action, stop));
    return reply;
  }

  // A call whose reply says nothing.
  template <class Stub, class Request>
  Result<> order(std::string_view action,
                 grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, wire::Empty*),
                 const std::type_identity_t<Request>& request, const Stop& stop, Duration limit = call_limit) {
    TRY(call(action, method, request, stop, limit));
    return {};
  }

  const Url url_;
  const HttpTls tls_;
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

class GrpcDialer final : public EtcdDialer {
 public:
  std::unique_ptr<EtcdClient> dial(const std::string& url, const HttpTls& tls) override {
    return std::make_unique<GrpcEtcd>(url, tls);
  }
};

}  // namespace

EtcdDialer& grpc_etcd() {
  static GrpcDialer dialer;
  return dialer;
}

}  // namespace podstage
