import * as os from "node:os"
import * as path from "node:path"

/** In the workspace: what this or another agent would run later. */
export const runsCodeLater: ReadonlyArray<string> = [".bridle", ".agents", ".claude", ".codex", ".mcp.json"]

const inHome = [
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".docker",
  ".netrc",
  ".npmrc",
  ".pypirc",
  ".pgpass",
  ".git-credentials",
  ".vault-token",
  ".password-store",
  ".cargo/credentials",
  ".cargo/credentials.toml",
  ".gem/credentials",
  ".terraform.d/credentials.tfrc.json",
  ".cache/huggingface/token",
  ".local/share/keyrings",
  "Library/Keychains",
  ".bridle",
  ".dsh",
  ".claude.json",
  ".claude/.credentials.json",
  ".codex/auth.json",
  ".codex/config.toml",
  ".codex/.credentials.json",
  ".gemini/oauth_creds.json",
  ".pi/agent/auth.json",
  ".local/share/opencode/auth.json"
]

const inConfig = ["gh", "glab-cli", "gcloud", "git/credentials", "github-copilot", "op"]

/** A variable that moves one of them, and the file under the path that it names. */
const moved = [
  ["BRIDLE_HOME", ""],
  ["DSH_HOME", ""],
  ["NPM_CONFIG_USERCONFIG", ""],
  ["npm_config_userconfig", ""],
  ["GH_CONFIG_DIR", ""],
  ["GNUPGHOME", ""],
  ["AWS_SHARED_CREDENTIALS_FILE", ""],
  ["GOOGLE_APPLICATION_CREDENTIALS", ""],
  ["SSH_AUTH_SOCK", ""],
  ["CLAUDE_CONFIG_DIR", ".credentials.json"],
  ["CODEX_HOME", "auth.json"]
] as const

export const fromEnvironment = (variable: string, ...below: Array<string>): Array<string> => {
  const folder = process.env[variable]
  return folder !== undefined && path.isAbsolute(folder) ? [path.join(folder, ...below)] : []
}

export const credentials = (homes: ReadonlyArray<string>): ReadonlyArray<string> => [
  ...homes.flatMap((home) => inHome.map((name) => path.join(home, name))),
  ...[...homes.map((home) => path.join(home, ".config")), ...fromEnvironment("XDG_CONFIG_HOME")].flatMap((config) =>
    inConfig.map((name) => path.join(config, name))
  ),
  ...moved.flatMap(([variable, file]) => fromEnvironment(variable, file))
]

/** Where other programs keep sockets that run commands. A read-only mount does not stop a connection. */
export const socketFolders = (): ReadonlyArray<string> => [
  "/tmp",
  "/run",
  "/var/run",
  os.tmpdir(),
  ...fromEnvironment("XDG_RUNTIME_DIR")
]
