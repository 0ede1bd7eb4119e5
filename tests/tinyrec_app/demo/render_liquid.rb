# Renders {"template": ..., "objects": ...} from standard input with Shopify's own Liquid.
require "json"
require "liquid"
require "openssl"

# The filters that Shopify's platform adds to the language.
module PlatformFilters
  def json(value) = JSON.generate(value)
  def hmac_sha256(text, key) = OpenSSL::HMAC.hexdigest("SHA256", key, text)
end

given = JSON.parse($stdin.read)
template = Liquid::Template.parse(given["template"], error_mode: :strict)
print template.render!(given["objects"], filters: [PlatformFilters], strict_filters: true)
