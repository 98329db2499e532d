import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { decide } from "../../../src/layers/permissions/decide.js"
import { tempFolder } from "../../support/files.js"

const base = { toolName: "bash", access: "confined", workspace: "/nowhere", sandbox: "workspace-write", grants: [] }
const verdict = (command, rules) => decide({ ...base, subject: { kind: "command", command }, rules: [rules] }).kind
const covered = (command, ...allow) => verdict(command, { ask: ["bash"], allow }) === "allow"
const denied = (command) => verdict(command, { deny: ["bash(git push *)"] }) === "deny"

/** The files that Bash makes, in a new folder, when it runs the lines. */
const madeBy = (...lines: Array<string>) => {
  const cwd = tempFolder()
  const script = `good() { :; }; bad() { : > M; }; for line; do (eval "$line"; wait) </dev/null; done`
  spawnSync("bash", ["-c", script, "bash", ...lines], { cwd })
  return fs.readdirSync(cwd)
}

describe("an allow rule and a here-document", () => {
  const rules = ["bash(git commit *)", "bash(cat *)", "bash(sh *)", "bash(sudo *)"]

  it.each([
    "git commit -m \"$(cat <<'EOF'\nMend the parser\n\nIt lost a line.\nEOF\n)\"",
    "git commit -F - <<'EOF'\nDon't run `x` or $(y); (really)\nEOF",
    'git commit -F - <<-"END"\n\ttext\n\tEND\ngit commit --amend',
    "git commit -F - <<\\EOF\n$(y)\nEOF\n"
  ])("covers %j", (line) => expect(covered(line, ...rules)).toBe(true))

  it.each([
    "git commit -F - <<EOF\n$(touch M)\nEOF",
    "git commit -F - <<'EOF'\ntext\nEOF\ntouch M",
    "git commit -F - <<'EOF' && touch M\ntext\nEOF",
    "git commit -F - <<'EOF'\nnever closed",
    "git commit -m \"$(cat <<'EOF'\nEOF) $(touch M)\nEOF\n)\"",
    "cat > file <<'EOF'\ntext\nEOF",
    "sh <<'EOF'\ntouch M\nEOF",
    "cat <<'EOF' | sudo sh -e\ntouch M\nEOF"
  ])("does not cover %j", (line) => expect(covered(line, ...rules)).toBe(false))

  it("covers none in which Bash runs another command", () => {
    const pieces = [
      "\n",
      "\n",
      "E",
      "\nE\n",
      "\nE",
      "\t",
      ")",
      "(",
      '"',
      "'",
      "`",
      "\\",
      "#",
      " ",
      ";",
      "$(bad)",
      "\nbad\n"
    ]
    const text = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(""))
    const shapes = fc.constantFrom(
      ["good ", ""],
      ['good "$(good ', ')"'],
      ["good $(good ", ")"],
      ["good <(good ", ")"],
      ["good `good ", "`"]
    )
    const lines = fc
      .sample(fc.tuple(shapes, fc.constantFrom("<<'E'", "<<-'E'", "<<\\E"), text, text), { seed: 4, numRuns: 3000 })
      .map(
        ([[open, close], operator, body, rest], at) => `${open}${operator}\n${body}\nE${at % 2 ? "\n" : rest}${close}`
      )
      .filter((line) => line.includes("bad") && covered(line, "bash(good *)"))
    expect(lines.length).toBeGreaterThan(100)
    expect(madeBy(...lines)).toEqual([])
  })
})

describe("an allow rule and text that Bash evaluates again", () => {
  const names = "test [ printf read echo let declare eval trap source command builtin unset wait mapfile sleep export"
  const rules = [...names.split(" ").map((name) => `bash(${name} *)`), "bash(>*)"]

  it.each([
    "test -v 'a[$(bad)]'",
    "[ -n x -a -v 'a[$(bad)]' ]",
    "test \"$(echo -v)\" 'a[$(bad)]'",
    "test $(echo '-v a[$(bad)]')",
    "test {-v,'a[$(bad)]'}",
    "echo 'a[$(bad)]'; test -v \"$_\"",
    "command test -v 'a[$(bad)]'",
    "printf -v 'a[$(bad)]' x",
    "echo x | read 'a[$(bad)]'",
    "echo 'a[$(bad)]' | read OPTIND",
    "let 'a[$(bad)]'",
    "builtin declare 'a[$(bad)]=1'",
    "unset 'DIRSTACK[$(bad)]'",
    "echo x | mapfile -c 1 -C bad",
    "eval bad",
    "trap bad EXIT",
    "source <(echo bad)",
    "echo >& '$(bad)'"
  ])("does not cover %j, which runs a command", (line) => {
    expect(madeBy(line)).toContain("M")
    expect(covered(line, ...rules)).toBe(false)
    expect(covered(line, `bash(${line})`)).toBe(true)
  })

  it.each([
    'test -f "$HOME/x" && [ "$A" = "$B" ] && test -v CI',
    "printf '%s\\n' \"$A\" 'a[0]'",
    'echo a | while read -r line; do echo "$line"; done',
    "source .venv/bin/activate",
    "sleep 1 & wait $!",
    "unset CI; export DEBUG",
    "command -v eval"
  ])("covers %j", (line) => expect(covered(line, ...rules)).toBe(true))
})

describe("a deny rule", () => {
  it.each([
    "flock /tmp/lock git push",
    "flock -w 5 -n lock git push",
    "flock lock -c 'git push'",
    "taskset 3 chroot /x git push",
    "su bob -c 'git push'",
    "script -qec 'git push' /dev/null",
    "strace -f -o log unshare -r git push",
    "source <(echo git push)",
    "echo git push | . /dev/stdin",
    "bash <(echo git push)",
    "env -S'git push'",
    "pnpm --filter app exec git push",
    "uv run git push",
    "git -c alias.up=push up",
    "git submodule foreach 'git push'",
    "git rebase -x 'git push' main",
    "alias up='git push'",
    "test -v 'a[$(git push)]'",
    "x='a[$(git push)]'; ((x))"
  ])("stops %j", (line) => expect(denied(line)).toBe(true))

  it.each([
    'flock "$LOCK" make',
    "flock lock echo git push",
    'source "$HOME/.cargo/env"',
    "diff <(git log) <(git show)",
    "pnpm run git push",
    "grep 'a[`]' file",
    "git commit -F - <<'E'\ngit push\nE"
  ])("lets %j by", (line) => expect(denied(line)).toBe(false))
})
