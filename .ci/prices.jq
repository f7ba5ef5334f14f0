# Makes src/model/prices.csv from LiteLLM's table:
#   jq -rf .ci/prices.jq model_prices_and_context_window.json > src/model/prices.csv
# Then set the date in src/model/prices.rs.

def provider:
  if . == "gemini" then "google"
  elif startswith("vertex_ai") then "vertex"
  elif . == "bedrock_converse" then "bedrock"
  else . end;
def for_a_million: if . == null then "" else (. * 1e12 | round) / 1e6 end;
def rates($tier): .["input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost" | . + $tier] | for_a_million;

"provider,model,input,output,cached_input,long_from,long_input,long_output,long_cached_input,longest_reply,takes_images",
([to_entries[]
  | (.key | sub("^(azure|gemini|vertex_ai|xai|mistral|deepseek)/"; "")) as $model
  | .value
  | select((.mode | IN("chat", "responses")) and .input_cost_per_token > 0 and .output_cost_per_token != null)
  | (.litellm_provider | provider) as $provider
  | select($provider | IN("openai", "anthropic", "google", "azure", "vertex", "bedrock", "xai", "mistral", "deepseek"))
  | select($model | test("/|^ft:") | not)
  | ([keys[] | capture("^output_cost_per_token_above_(?<k>[0-9]+)k_tokens$").k | tonumber] | max) as $long
  | [$provider, $model, rates(""), (if $long then $long * 1000 else "" end), rates("_above_\($long)k_tokens"),
     .max_output_tokens // "", .supports_vision == true]]
 | unique_by(.[:2])[] | join(","))
