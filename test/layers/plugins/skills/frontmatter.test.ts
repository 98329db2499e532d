import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { defaultLimits } from "../../../../src/index.js"
import { parseMarkdown } from "../../../../src/layers/shared/config/markdownFile.js"

const parse = (text: string) => parseMarkdown(text, "SKILL.md", defaultLimits)

it.effect.each<[string, object]>([
  ["description: Use when: tests fail", { description: "Use when: tests fail" }],
  ["description: Fixes issue #12, as in C#", { description: "Fixes issue #12, as in C#" }],
  ['description: "Quoted: yes"', { description: "Quoted: yes" }],
  ['description: "Quoted" # why', { description: "Quoted" }],
  ['description: "Ship" it or "drop" it', { description: '"Ship" it or "drop" it' }],
  ["description: 'It''s fine'", { description: "It's fine" }],
  ["description: `code` first, *then* more", { description: "`code` first, *then* more" }],
  ["description: One line\n  and more: of it\nname: x", { description: "One line and more: of it", name: "x" }],
  ["description:\n  Next line: here", { description: "Next line: here" }],
  ["description: >- # folded\n  Folded: one\n  two\nname: x", { description: "Folded: one two", name: "x" }],
  ["description: |\n  a\n\n  b", { description: "a\n\nb\n" }],
  ["argument-hint: [file] [line]", { "argument-hint": "[file] [line]" }],
  ["allowed-tools: Bash(git add: *), Read", { "allowed-tools": "Bash(git add: *), Read" }],
  ["name: x # note: mine", { name: "x" }],
  ["name:x\ndescription:y z", { name: "x", description: "y z" }],
  ["description : a: b", { description: "a: b" }],
  ["hooks:\n  Stop:\n    - command: echo\ntags: [a, b]", { hooks: { Stop: [{ command: "echo" }] }, tags: ["a", "b"] }],
  ["# nothing yet", {}]
])("reads %j, also with CRLF or padding", ([header, frontmatter]) =>
  Effect.gen(function* () {
    const text = `---\n${header}\n---\nBody\n---\nmore\n`
    for (const saved of [text, text.replaceAll("\n", "\r\n"), `\n${text.replace(/^---$/m, "--- ")}`]) {
      expect(yield* parse(saved)).toEqual({ frontmatter, body: "Body\n---\nmore" })
    }
  })
)

it.effect("takes a file with no frontmatter as all body", () =>
  Effect.map(parse("# Title\n---\ntext"), (file) =>
    expect(file).toEqual({ frontmatter: {}, body: "# Title\n---\ntext" })
  )
)

it.effect.each([
  ["---\nname: x\nBody", 'no closing "---"'],
  ["---\ndescription: a\n  b\nname: x\nname: y\n---", 'SKILL.md:5: The key "name" is given twice'],
  ["---\njust words\n---", "Expected lines such as"]
])("refuses %j", ([text, problem]) =>
  Effect.map(Effect.flip(parse(text)), ({ message }) => expect(message).toContain(problem))
)
