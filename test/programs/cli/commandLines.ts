// Command lines, with the command that each names and what its handler gets. Values that are false, empty or absent
// are left out.
type Meaning = [args: Array<string>, command: string, input: Record<string, unknown>]

const split = (line: string) => line.split(" ").filter(Boolean)
const line = (text: string, command: string, input = {}): Meaning => [split(text), command, input]

/** As release 0.1.0's parser reads them. These are promised, so a row may be added but not changed. */
export const released: Array<Meaning> = [
  line("", "chat"),
  line("--continue", "chat", { continue: true }),
  line("--resume=ab12 --cwd ../x", "chat", { resume: "ab12", cwd: "../x" }),
  line("--model run", "chat", { model: "run" }),
  line("--preset sessions --profile list", "chat", { preset: "sessions", profile: "list" }),
  line("--", "chat"),
  line("run", "run"),
  line("run fix the bug", "run", { words: ["fix", "the", "bug"] }),
  line("run run sessions list help", "run", { words: ["run", "sessions", "list", "help"] }),
  line("run --json no way", "run", { json: true, words: ["no", "way"] }),
  line("run --json false --continue 0", "run", { json: true, continue: true, words: ["false", "0"] }),
  line("run --json --json hi", "run", { json: true, words: ["hi"] }),
  line("run --model a/b hi --model=a/b", "run", { model: "a/b", words: ["hi"] }),
  line("run fix --deny=a it --deny b=c", "run", { deny: ["a", "b=c"], words: ["fix", "it"] }),
  line("run --allow a --ask b --allow a --allow c,d", "run", { allow: ["a", "a", "c,d"], ask: ["b"] }),
  line("run --deny=--json x", "run", { deny: ["--json"], words: ["x"] }),
  line("run --model=--help --preset=-h --resume=--", "run", { model: "--help", preset: "-h", resume: "--" }),
  line("run --model -abc --deny -x --deny -", "run", { model: "-abc", deny: ["-x", "-"] }),
  line("run --model==a=b", "run", { model: "=a=b" }),
  line("run -- --help --wizard --log-level -h", "run", { words: ["--help", "--wizard", "--log-level", "-h"] }),
  line("run a -- --json -- b", "run", { words: ["a", "--json", "--", "b"] }),
  line("run - --- a=b", "run", { words: ["-", "---", "a=b"] }),
  line("run --max-steps 7", "run", { maxSteps: 7 }),
  line("run --max-steps=007", "run", { maxSteps: 7 }),
  line("run --max-steps 1e2", "run", { maxSteps: 100 }),
  line("run --hooks codex --hooks=claude-code", "run", { hooks: ["codex", "claude-code"] }),
  line("run --sandbox read-only --approval=never --network off --permission ci", "run", {
    sandbox: "read-only",
    approval: "never",
    network: "off",
    permission: "ci"
  }),
  line("run --base-url=http://127.0.0.1:1/v1?a=b --trust-workspace", "run", {
    baseUrl: "http://127.0.0.1:1/v1?a=b",
    trustWorkspace: true
  }),
  line("run --preset-root a --preset-root=b --mcp-config m.json --plugin-dir p", "run", {
    presetRoots: ["a", "b"],
    mcpConfig: ["m.json"],
    pluginDirs: ["p"]
  }),
  [["run", "- a list item", "--x y", "", " é😀\n"], "run", { words: ["- a list item", "--x y", "", " é😀\n"] }],
  [["run", "--deny", " a ", "--deny", "--b c", "--cwd", " d\n"], "run", { deny: [" a ", "--b c"], cwd: " d\n" }],
  [["run", "--deny=bash(git push*)"], "run", { deny: ["bash(git push*)"] }],
  line("demo", "demo"),
  line("demo --serve --port 0", "demo", { serve: true, port: 0 }),
  line("presets list --json", "list", { json: true }),
  line("presets show list", "show", { id: "list" }),
  line("presets check ./mine --cwd copy", "check", { preset: "./mine", cwd: "copy" }),
  line("presets copy standard --trust-workspace on", "copy", { from: "standard", to: "on", trustWorkspace: true }),
  line("sessions list --cwd show --subagents", "list", { cwd: "show", subagents: true }),
  line("sessions show --json 1", "show", { json: true, id: "1" }),
  line("sessions show delete", "show", { id: "delete" }),
  line("sessions delete -- -a1", "delete", { id: "-a1" }),
  line("sessions import --database postgres://h/db", "import", { database: "postgres://h/db" }),
  line("mcp list --mcp-config a --mcp-config b", "list", { mcpConfig: ["a", "b"] }),
  line("mcp login --no-browser logout", "login", { noBrowser: true, server: "logout" }),
  line("mcp logout login", "logout", { server: "login" }),
  line("hooks list --hooks codex --json", "list", { hooks: ["codex"], json: true }),
  line('hooks test PreToolUse --tool Edit --input={"a":1}', "test", {
    event: "PreToolUse",
    tool: "Edit",
    input: '{"a":1}'
  }),
  [["hooks", "test", "--command", "rm -rf x", "Stop"], "test", { command: "rm -rf x", event: "Stop" }],
  line("serve --port=65535 --host ::1 --webhook-port 0", "serve", { port: 65535, host: "::1", webhookPort: 0 }),
  line("serve --workspace a --workspace=b --allow-host h --allow r", "serve", {
    workspaces: ["a", "b"],
    allowedHosts: ["h"],
    allow: ["r"]
  }),
  line("serve --answer-timeout 5 --idle-timeout 6 --runner-address h:1", "serve", {
    answerTimeout: 5,
    idleTimeout: 6,
    runnerAddress: "h:1"
  }),
  line("webhooks list --status failed --limit 3", "list", { status: "failed", limit: 3 }),
  line("webhooks show retry", "show", { id: "retry" }),
  line("webhooks retry d1 --json", "retry", { id: "d1", json: true }),
  line("trust --show", "trust", { show: true }),
  line("trust --revoke --cwd=.", "trust", { revoke: true, cwd: "." }),
  line("doctor --model a/b", "doctor", { model: "a/b" })
]

export const sinceRelease: Array<Meaning> = [
  [["fix the bug"], "chat", { words: ["fix the bug"] }],
  [["run the tests", "--model", "a/b"], "chat", { model: "a/b", words: ["run the tests"] }],
  line("--continue /undo", "chat", { continue: true, words: ["/undo"] }),
  line("run --stdin --defer yes", "run", { stdin: true, defer: true, words: ["yes"] }),
  line("run --max-cost $2.50 --git write --add-dir ../x --allow-domain *.example.com:443", "run", {
    maxCost: 2.5,
    git: "write",
    addDirs: ["../x"],
    allowDomains: ["*.example.com:443"]
  }),
  line("inbox allow r1", "allow", { id: "r1" }),
  line("inbox reject r1 answer --json no", "reject", { id: "r1", json: true, words: ["answer", "no"] }),
  line("inbox answer r1 reject a,b", "answer", { id: "r1", words: ["reject", "a,b"] }),
  line("schedules run run", "run", { id: "run" }),
  line("sessions search list --origin person", "search", { query: "list", origin: "person" }),
  line("presets check --import x", "check", { import: true, preset: "x" }),
  line("login --remove openai", "login", { remove: true, words: ["openai"] }),
  line("models gpt mini --json", "models", { json: true, words: ["gpt", "mini"] }),
  line("serve --drain 0", "serve", { drain: 0 }),
  line("acp --preset minimal", "acp", { preset: "minimal" })
]

export const refused: Array<[args: Array<string>, problem: string]> = [
  [split("sesions"), 'Unknown command "sesions". Did you mean "sessions"?'],
  [split("fix the bug"), 'Unknown command "fix".'],
  [split("chat"), 'Unknown command "chat".'],
  [split("RUN hi"), 'Unknown command "RUN".'],
  [split("sessions"), '"bridle sessions" needs a command first'],
  [split("sessions --json list"), '"bridle sessions" needs a command first'],
  [split("sessions show"), "ID is missing."],
  [split("presets copy a"), "TO is missing."],
  [split("sessions show a b"), 'Unexpected argument "b".'],
  [split("doctor now"), 'Unexpected argument "now".'],
  [split("run --deny --json"), "--deny needs a value"],
  [split("run --deny"), "--deny needs a value"],
  [["run", "--deny", ""], "--deny needs a value"],
  [split("run —json"), 'Did you mean "--json"?'],
  [split("run --JSON"), "Unknown flag --JSON."],
  [split("run -p hi"), "Unknown flag -p."],
  [split("run --version"), "Unknown flag --version."],
  [split("--wizard"), "Unknown flag --wizard."],
  [split("--completions bash"), "Unknown flag --completions."],
  [split("run --log-level debug"), "Unknown flag --log-level."],
  [split("run --json=false"), "--json takes no value."],
  [split("run --model a --model b"), "--model is given twice."],
  [split("run --network ON"), '--network: "ON" is not valid. Use one of: on, off.'],
  [split("run --hooks codex --hooks codx"), '--hooks: "codx" is not valid. Use one of: claude-code, codex.'],
  [split("run --max-steps 0"), '--max-steps: "0" is not valid. Use a whole number of at least 1.'],
  [split("run --model m --max-steps 1.5"), '--max-steps: "1.5" is not valid.'],
  [split("serve --port 65536"), '--port: "65536" is not valid. Use a whole number from 0 to 65535.'],
  [split("serve --port=--1"), '--port: "--1" is not valid.'],
  [split("run --max-cost 0"), '--max-cost: "0" is not valid. Use an amount above zero']
]

export const askingForHelp: Array<[args: Array<string>, page: string]> = [
  [split("-h"), "bridle"],
  [split("help"), "bridle"],
  [split("--model m --help"), "bridle"],
  [split("run --model m hi --typo --help"), "bridle run"],
  [split("sessions -h"), "bridle sessions"],
  [split("help sessions show"), "bridle sessions show"],
  [split("sessions help show"), "bridle sessions show"]
]
