// Whatever a parser is given, it answers with a value or a refusal, and soon.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { expect, it } from "vitest"
import { claudeCode } from "../src/layers/hooks/claudeCode/dialect.js"
import { codex } from "../src/layers/hooks/codex/dialect.js"
import { samplesOf } from "../src/layers/hooks/samples.js"
import { makeJudge } from "../src/layers/permissions/decide.js"
import * as Rule from "../src/layers/permissions/Rule.js"
import { interpret } from "../src/layers/presets/expression.js"
import { parseYaml } from "../src/layers/shared/config/yamlFile.js"
import { parseMarkdown } from "../src/layers/shared/config/markdownFile.js"
import { fill, templateFault } from "../src/layers/webhooks/rules/payload.js"
import { defaultLimits } from "../src/services/Limits.js"
import { tempFolder } from "../test/support/files.js"
import { issueOpened } from "../test/support/webhooks.js"
import { fuzz } from "./support/fuzzer.js"

const KiB = 1024

/** A defect rejects the promise. */
const outcomeOf = (effect: Effect.Effect<unknown, unknown>) =>
  Effect.runPromise(Effect.match(effect, { onSuccess: () => "value", onFailure: () => "refused" }))

it("!!js expressions", () =>
  fuzz("!!js", {
    cases: 20_000,
    longest: 256 * KiB,
    samples: [
      "process.env.HOME ?? '/tmp'",
      "process.platform === 'win32' ? `a${process.env['X'] || 1}b` : !undefined && null",
      "process.getBuiltinModule('node:url').fileURLToPath(new URL('skills/', baseUrl));",
      "process.cwd() + '/' + (process.arch !== 1 + 2)"
    ],
    parse: (text) =>
      outcomeOf(
        Effect.map(
          interpret(text, { directory: "/presets", variable: (name) => (name === "HOME" ? "/home" : undefined) }),
          (value) => expect(Object(value)).not.toBe(value)
        )
      )
  }))

const rules = [
  "bash(git status*)",
  "Bash(git commit:*)",
  "bash(> out/*)",
  "edit(src/**/*.{ts,tsx})",
  "Read(~/.ssh/**)",
  "read(//etc/[a-z]*)",
  "read(.env*)",
  "mcp__docs__*",
  "skill(review\\*)"
]
const commands = [
  "git status && git commit -m 'a b' > out/log 2>&1",
  'sudo -u me env A=1 sh -c "rm -rf $(pwd)/`id -u`" | xargs -I{} cat {}',
  "find . -name '*.ts' -exec rm {} \\; ; eval \"${X:-ls}\" <<EOF\n$HOME\nEOF",
  "if [[ -f a ]]; then for i in {1..3}; do echo $((i + 1)) $'\\x41'; done; fi; case a in a) (ls);; esac"
]
const paths = ["src/a/b.ts", "../.env.local", "/etc/passwd", `src/${"a".repeat(250)}`, `${"a/".repeat(60)}b`]

const decide = makeJudge()

const judge = (workspace: string, rule: string, kind: "allow" | "ask" | "deny", text: { command; path }) => {
  const toolName = /^(edit|read|skill|mcp__docs__)/i.exec(rule)?.[0].toLowerCase() ?? "bash"
  const subject =
    toolName === "bash"
      ? ({ kind: "command", command: text.command } as const)
      : toolName === "skill"
        ? ({ kind: "labels", labels: [text.path] } as const)
        : ({ kind: "path", path: text.path } as const)
  const query = { toolName, subject, workspace, listener: undefined, grants: [], rules: [{ [kind]: [rule] }] }
  return decide({ ...query, access: "external", sandbox: "workspace-write" }).kind
}

it("permission rules", () => {
  const workspace = tempFolder()
  return fuzz("rules", {
    cases: 20_000,
    longest: 16_000,
    samples: rules,
    parse: (rule, { pick }) =>
      Either.isLeft(Rule.parse(rule))
        ? "refused"
        : judge(workspace, rule, pick(["allow", "ask", "deny"]), { command: pick(commands), path: pick(paths) })
  })
})

it("the commands and paths that rules are compared with", () => {
  const workspace = tempFolder()
  return fuzz("rule subjects", {
    cases: 20_000,
    longest: 128 * KiB,
    samples: [...commands, ...commands, ...paths],
    parse: (text, { pick }) => judge(workspace, pick(rules), pick(["allow", "deny"]), { command: text, path: text })
  })
})

it("hook replies", () => {
  const specific = (hookEventName: string, fields: object) => ({ hookSpecificOutput: { hookEventName, ...fields } })
  const updatedInput = { command: "ls", file_path: "a", old_string: "a", new_string: "b", content: "c", timeout: 5 }
  const patch = "*** Begin Patch\n*** Update File: a\n@@\n-a\n+b\n*** End Patch"
  const replies = [
    { decision: "block", reason: "No.", systemMessage: "Hello", continue: false, stopReason: "Enough" },
    specific("PreToolUse", { permissionDecision: "deny", permissionDecisionReason: "No." }),
    specific("PreToolUse", { permissionDecision: "allow", updatedInput }),
    specific("PreToolUse", { permissionDecision: "allow", updatedInput: { command: patch } }),
    specific("PermissionRequest", { decision: { behavior: "allow", updatedInput, message: "Fine" } }),
    specific("PostToolUse", { additionalContext: "More", updatedToolOutput: { stdout: "a", file: { content: "b" } } }),
    specific("PostToolUse", { updatedMCPToolOutput: [{ type: "text", text: "a" }] }),
    specific("SessionStart", { sessionTitle: "Title", initialUserMessage: "Go", reloadSkills: true }),
    specific("Elicitation", { action: "accept", content: { name: "a" } }),
    { ok: false, reason: "Not done", impossible: false }
  ]
  return fuzz("hook replies", {
    cases: 20_000,
    longest: defaultLimits.hookOutputBytes,
    samples: [...replies.map((reply) => JSON.stringify(reply)), 'Checking…\n{"decision": "block"}'],
    parse: (stdout, { pick }) => {
      const dialect = pick([claudeCode, codex])
      const tool = pick(["bash", "read", "write", "edit", "glob", "grep", "subagent", "skill", "mcp__a__b"])
      const event = dialect.events.find((name) => stdout.includes(`"${name}"`)) ?? pick(dialect.events)
      const handler = { type: pick(["command", "command", "prompt"]), onFailure: pick([undefined, "block"]) }
      const hook = { dialect, event, handler, label: "hook", position: [0, 0], source: { env: {} } }
      const run = { hook, occurrence: samplesOf({ tool }, "/repo").get(event), session: { workspace: "/repo" } }
      const outcome = dialect.read(run as never, { code: pick([0, 0, 0, 1, 2]), stdout, stderr: "" })
      // What a hook rewrites goes into the log.
      JSON.stringify(outcome)
      return outcome.decision ?? (outcome.failed ? "failed" : "passed")
    }
  })
})

it("webhook templates", () => {
  const payload = { ...issueOpened(7), commits: [{ id: "a", files: [["b"], null] }] }
  return fuzz("templates", {
    cases: 20_000,
    longest: 256 * KiB,
    samples: ["Triage {{ issue.number }}: {{issue.title}}\n{{sender}}", "{{commits.0.id}} {{commits.files}} {a}"],
    parse: (template) => {
      if (templateFault(template) !== undefined) return "refused"
      for (const part of fill(template, payload)) expect(typeof (part.outside ?? part)).toBe("string")
      return "value"
    }
  })
})

it("YAML files", () =>
  fuzz("YAML", {
    cases: 10_000,
    longest: 128 * KiB,
    samples: [
      "- id: a\n  name: persona\n  config: &c\n    text: |-\n      Hello\n    n: !!js process.arch\n- { name: b, config: *c }\n",
      "---\nbase: &b { a: [1, 'two', \"three\"] } # note\nother:\n  <<: *b\n  ? key\n  : >\n    folded\n...\n"
    ],
    parse: (text) => outcomeOf(parseYaml(text, "file.yml", defaultLimits))
  }))

it("the frontmatter of skills and commands", () =>
  fuzz("frontmatter", {
    cases: 10_000,
    longest: 128 * KiB,
    samples: [
      "---\nname: review\ndescription: Use when: asked # now\n  and more\nargument-hint: [file]\n---\nBody $ARGUMENTS\n",
      '\n---\ndescription: "Quoted \\" text"\nwhen_to_use: >-\n  Folded\ntitle: a: b\nhooks:\n  Stop: []\n...\n# Body'
    ],
    parse: (text) => outcomeOf(parseMarkdown(text, "SKILL.md", defaultLimits))
  }))
