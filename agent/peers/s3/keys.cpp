#include "peers/s3/keys.h"

#include "base/files.h"
#include "base/json.h"
#include "base/net/instance_metadata.h"

namespace podstage {
namespace {

S3Keys keys_in_file(const Root& root, const Environment& environment) {
  const auto setting = [&](std::string_view name, std::string otherwise) {
    const std::string value = value_of(environment, name);
    return value.empty() ? std::move(otherwise) : value;
  };
  const fs::path file = setting("AWS_SHARED_CREDENTIALS_FILE", "/root/.aws/credentials");
  const std::string wanted = fmt::format("[{}]", setting("AWS_PROFILE", "default"));
  std::map<std::string, std::string> values;
  std::string section;
  for (const std::string& line : split_lines(read_file(root / file, mib).value_or(""))) {
    if (trim(line).starts_with('[')) section = trim(line);
    if (const auto pair = cut(line, '='); pair && section == wanted)
      values[to_lower(trim(pair->first))] = trim(pair->second);
  }
  return {values["aws_access_key_id"], values["aws_secret_access_key"], values["aws_session_token"]};
}

S3Keys keys_of_role(const Environment& environment) {
  const std::string roles = "iam/security-credentials/";
  const auto role = instance_metadata(roles, environment);
  const auto text =
      role ? instance_metadata(roles + url_encode(split_lines(*role).front()), environment) : std::nullopt;
  return decode_json(text.value_or(""), {},
                     [](const Json& json) -> Result<S3Keys> {
                       return S3Keys{json.at("AccessKeyId"), json.at("SecretAccessKey"), json.at("Token")};
                     })
      .value_or(S3Keys{});
}

}  // namespace

S3Keys find_s3_keys(const Root& root, const Environment& environment) {
  const S3Keys keys = keys_in_file(root, environment);
  return keys.access_key.empty() ? keys_of_role(environment) : keys;
}

}  // namespace podstage
