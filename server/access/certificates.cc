#include "server/access/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

template <auto kFree>
struct Freer {
  void operator()(auto* object) const { kFree(object); }
};
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freer<kFree>>;

using Bio = Owned<BIO, BIO_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Extensions = std::initializer_list<std::pair<int, std::string>>;

// Connection files must go on working, whatever a client's clock says. The end is RFC 5280's
// "never".
constexpr char kValidFrom[] = "20000101000000Z";
constexpr char kValidUntil[] = "99991231235959Z";
constexpr int kSerialBits = 127;

struct Identity {
  Certificate certificate;
  Key key;
};

absl::Status Invalid(std::string_view message) {
  ERR_clear_error();
  return Error(Reason::kInvalidArgument, message);
}

Bio Reading(std::string_view text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

template <typename Writer>
std::string TextOf(const Writer& write) {
  const Bio memory(BIO_new(BIO_s_mem()));
  write(memory.get());
  char* text = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(memory.get(), &text));
  return {text, size};
}

std::string Pem(const Certificate& certificate) {
  return TextOf([&](BIO* out) { PEM_write_bio_X509(out, certificate.get()); });
}

std::string Pem(const Key& key) {
  return TextOf([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

// Without this, OpenSSL would ask at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

absl::StatusOr<std::vector<Certificate>> ParseChain(std::string_view text) {
  const Bio in = Reading(text);
  std::vector<Certificate> chain;
  while (X509* next = PEM_read_bio_X509(in.get(), nullptr, NoPassword, nullptr)) {
    chain.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Invalid("a certificate is damaged");
  }
  ERR_clear_error();
  if (chain.empty())
    return Invalid("there is no certificate in PEM, from -----BEGIN CERTIFICATE on");
  return chain;
}

absl::StatusOr<Identity> ParseIdentity(std::string_view chain_text, std::string_view key_text) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Certificate> chain, ParseChain(chain_text));
  Key key(PEM_read_bio_PrivateKey(Reading(key_text).get(), nullptr, NoPassword, nullptr));
  if (key == nullptr) return Invalid("there is no private key in PEM, or it has a password");
  if (X509_check_private_key(chain[0].get(), key.get()) != 1) {
    return Invalid("the key is not that of the first certificate");
  }
  if (X509_cmp_current_time(X509_get0_notAfter(chain[0].get())) < 0) {
    return Invalid("the certificate has expired");
  }
  return Identity{std::move(chain[0]), std::move(key)};
}

bool Describe(X509* certificate, const std::string& common_name) {
  const Owned<BIGNUM, BN_free> serial(BN_new());
  const auto* name = reinterpret_cast<const unsigned char*>(common_name.c_str());
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
         ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), kValidFrom) == 1 &&
         ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), kValidUntil) == 1 &&
         X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                    MBSTRING_ASC, name, -1, -1, 0) == 1;
}

bool Extend(X509* certificate, X509* issuer, Extensions extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  return std::ranges::all_of(extensions, [&](const auto& listed) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, listed.first, listed.second.c_str()));
    return extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
  });
}

// Without an issuer it signs itself.
absl::StatusOr<Identity> MakeIdentity(const std::string& common_name, const Identity* issuer,
                                      Extensions extensions) {
  Identity made = {Certificate(X509_new()),
                   Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))};
  const Identity& signer = issuer != nullptr ? *issuer : made;
  X509* certificate = made.certificate.get();
  if (made.key != nullptr && Describe(certificate, common_name) &&
      X509_set_pubkey(certificate, made.key.get()) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1 &&
      Extend(certificate, signer.certificate.get(), extensions) &&
      X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0) {
    return made;
  }
  return absl::InternalError(
      absl::StrCat("cannot make a certificate: ", TextOf([](BIO* out) { ERR_print_errors(out); })));
}

bool IsAddress(const std::string& name) {
  return Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(name.c_str())) != nullptr;
}

std::string FirstHostName(X509* certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const void* value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type);
    if (type != GEN_DNS) continue;
    const auto* text = static_cast<const ASN1_STRING*>(value);
    const std::string name(reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                           ASN1_STRING_length(text));
    // Any label will do for a wildcard.
    if (IsHostOrAddress(name)) return absl::StrReplaceAll(name, {{"*", "tensord"}});
  }
  return "";
}

}  // namespace

absl::StatusOr<std::string> MakeAuthority() {
  ABSL_ASSIGN_OR_RETURN(const Identity authority,
                        MakeIdentity("tensord authority", nullptr,
                                     {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                      {NID_key_usage, "critical,keyCertSign"},
                                      {NID_subject_key_identifier, "hash"}}));
  return Pem(authority.certificate) + Pem(authority.key);
}

absl::StatusOr<TlsSettings> IssueCertificate(std::string_view authority,
                                             std::span<const std::string> names) {
  ABSL_ASSIGN_OR_RETURN(const Identity issuer, ParseIdentity(authority, authority));
  const auto append = [](std::string* list, const std::string& name) {
    absl::StrAppend(list, IsAddress(name) ? "IP:" : "DNS:", name);
  };
  ABSL_ASSIGN_OR_RETURN(const Identity server,
                        MakeIdentity("tensord", &issuer,
                                     {{NID_basic_constraints, "critical,CA:FALSE"},
                                      {NID_key_usage, "critical,digitalSignature"},
                                      {NID_ext_key_usage, "serverAuth"},
                                      {NID_authority_key_identifier, "keyid"},
                                      {NID_subject_alt_name, absl::StrJoin(names, ",", append)}}));
  return TlsSettings{Pem(server.certificate) + Pem(issuer.certificate), Pem(server.key)};
}

bool IsHostOrAddress(const std::string& name) {
  constexpr size_t kLongestHostName = 253;
  const std::string_view host = absl::StripPrefix(name, "*.");
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return IsAddress(name) ||
         (!host.empty() && host.size() <= kLongestHostName && std::ranges::all_of(host, allowed));
}

absl::StatusOr<std::string> CertificatesIn(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Certificate> chain, ParseChain(text));
  std::string certificates;
  for (const Certificate& certificate : chain) certificates += Pem(certificate);
  return certificates;
}

absl::Status CheckKeyPair(std::string_view chain, std::string_view key) {
  return ParseIdentity(chain, key).status();
}

absl::StatusOr<Trust> TrustFor(std::string_view chain_text) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Certificate> chain, ParseChain(chain_text));
  const bool has_root = X509_self_signed(chain.back().get(), /*verify_signature=*/0) == 1;
  return Trust{has_root ? Pem(chain.back()) : "", FirstHostName(chain[0].get())};
}

}  // namespace tensord
