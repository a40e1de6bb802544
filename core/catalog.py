"""The types of provider. One that speaks a known protocol needs only an entry here."""

from dataclasses import dataclass

CHAT = "chat_completions:ChatCompletionsModel"
RESPONSES = "responses:ResponsesModel"


@dataclass(frozen=True)
class Service:
    label: str
    family: str  # module:class in providers/, imported only when chosen
    default_model: str
    url: str = ""
    url_variable: str = ""
    key_variables: tuple[str, ...] = ()  # the first that is set is used
    needs_key: bool = True  # at its own address


SERVICES = {
    "anthropic": Service(
        label="Anthropic",
        family="anthropic:AnthropicModel",
        default_model="claude-sonnet-5-6",
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY",),
    ),
    "openai": Service(
        label="OpenAI",
        family=RESPONSES,
        default_model="gpt-6.2-sol",
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
    ),
    "gemini": Service(
        label="Gemini",
        family="gemini:GeminiModel",
        default_model="gemini-3.8-flash",
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        url_variable="GEMINI_BASE_URL",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "openrouter": Service(
        label="OpenRouter",
        family="openrouter:OpenRouterModel",
        default_model="anthropic/claude-sonnet-5.6",
        url="https://openrouter.ai/api/v1",
        url_variable="OPENROUTER_BASE_URL",
        key_variables=("OPENROUTER_API_KEY",),
    ),
    "xai": Service(
        label="xAI",
        family=RESPONSES,
        default_model="grok-4.7",
        url="https://api.x.ai/v1",
        url_variable="XAI_BASE_URL",
        key_variables=("XAI_API_KEY",),
    ),
    "cloudflare": Service(
        label="Cloudflare Workers AI",
        family="cloudflare:CloudflareModel",
        default_model="@cf/moonshotai/kimi-k2.7-code",
        url="https://api.cloudflare.com/client/v4/accounts/{account_id}/ai/v1",
        url_variable="CLOUDFLARE_AI_BASE_URL",
        key_variables=("CLOUDFLARE_API_TOKEN", "CLOUDFLARE_AUTH_TOKEN", "CLOUDFLARE_API_KEY"),
    ),
    "bedrock": Service(
        label="Amazon Bedrock",
        family="bedrock:BedrockModel",
        default_model="global.anthropic.claude-sonnet-5-6",
        url="https://bedrock-runtime.{region}.amazonaws.com",
        url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        needs_key=False,
    ),
    "ollama": Service(
        label="Ollama",
        family="ollama:OllamaModel",
        default_model="qwen3-coder",
        url="http://127.0.0.1:11434",
        url_variable="OLLAMA_HOST",
        key_variables=("OLLAMA_API_KEY",),
        needs_key=False,
    ),
    "local": Service(
        label="Embedded model",
        family="local:LocalModel",
        default_model="unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf",
        url="http://127.0.0.1",  # the port is chosen when the model is loaded
        needs_key=False,
    ),
}
