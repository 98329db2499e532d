import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { decide, makeJudge } from "../../../src/layers/permissions/decide.js"
import * as PermissionsLive from "../../../src/layers/permissions/PermissionsLive.js"
import * as Wildcard from "../../../src/layers/permissions/wildcard.js"
import { Permissions } from "../../../src/services/Permissions.js"
import { tempFolder } from "../../support/files.js"

const base = { access: "confined", workspace: "/nowhere", sandbox: "workspace-write", rules: [], grants: [] }
const live = Effect.runSync(Effect.provide(Permissions, PermissionsLive.layer))

const bash = (command, rules, more = {}) =>
  decide({ ...base, toolName: "bash", subject: { kind: "command", command }, rules: [rules], ...more })
const covered = (command, ...allow) => bash(command, { ask: ["bash"], allow }).kind === "allow"
const denied = (command, ...deny) => bash(command, { deny }).kind === "deny"

describe("the decision order", () => {
  it("is deny, a listener's ask, its allow or a grant, the more specific rule, then access", async () => {
    const ranks = { "dep*": 1, deploy: 2, "deploy(staging)": 3, "dep*(stag*)": 3, "deploy(live)": 0, other: 0 }
    const list = fc.subarray(Object.keys(ranks))
    const rarely = fc.oneof({ arbitrary: fc.constant([]), weight: 5 }, { arbitrary: list, weight: 1 })
    const best = (sets, kind) => Math.max(0, ...sets.flatMap((set) => set[kind]).map((rule) => ranks[rule]))
    const seen = new Set()
    const expected = ({ listener, rules, grants, access, sandbox }) => {
      if (listener?.kind === "deny" || best(rules, "deny") > 0) return "deny"
      if (listener?.kind === "ask") return "ask listener"
      if (listener?.kind === "allow" || grants.includes("deploy(staging)")) return "allow"
      if (best(rules, "allow") > best(rules, "ask")) return "allow"
      if (best(rules, "ask") > 0) return "ask rule"
      return access === "external" && sandbox !== "danger-full-access" ? "ask access" : "allow"
    }
    const queries = fc.record({
      listener: fc.constantFrom(...Array(4), { kind: "allow" }, { kind: "ask" }, { kind: "deny" }),
      rules: fc.array(fc.record({ allow: list, ask: list, deny: rarely }), { maxLength: 2 }),
      grants: fc.constantFrom([], [], ["deploy(staging)"], ["deploy(live)"]),
      access: fc.constantFrom(undefined, "read", "confined", "external"),
      sandbox: fc.constantFrom("read-only", "workspace-write", "danger-full-access")
    })
    const property = fc.asyncProperty(queries, async (given) => {
      const query = { ...base, toolName: "deploy", subject: { kind: "labels", labels: ["staging"] }, ...given }
      const { kind, cause, grant, allowedBy } = await Effect.runPromise(live.judge(query))
      expect([kind, cause].join(" ").trim()).toBe(expected(query))
      seen.add(expected(query))
      if (grant) expect(decide({ ...query, grants: grant }).kind).toBe("allow")
      if (allowedBy) expect(decide({ ...query, rules: [...query.rules, { allow: allowedBy }] }).kind).toBe("allow")
    })
    await fc.assert(property, { seed: 4, numRuns: 2000 })
    expect(seen.size).toBe(5)
  })

  it("names no allow rule where none would win", () => {
    expect(bash("git push", { ask: ["bash(git push*)"] })).toEqual({
      kind: "ask",
      cause: "rule",
      reason: "the rule bash(git push*) asks first",
      grant: ["bash(git push)"]
    })
    expect(bash("ls", {}, { listener: { kind: "ask" } })).toEqual({ kind: "ask", cause: "listener" })
  })
})

describe("tool names", () => {
  it.each([
    ["mcp__github", "mcp__github__create_issue", true],
    ["mcp__github", "mcp__github2__create_issue", false],
    ["mcp__github__*", "mcp__github__create_issue", true],
    ["mcp__github__create", "mcp__github__create_issue", false],
    ["Agent", "subagent_fork", true],
    ["Edit", "write", true],
    ["edit", "write", false],
    ["Read", "grep", true],
    [" Bash(*) ", "bash", true],
    ["mcp__github__*(a pattern)", "mcp__github__create_issue", true],
    ["not a rule", "read", true]
  ])("deny %j on %s: %s", (rule, toolName, hit) => {
    expect(decide({ ...base, toolName, rules: [{ deny: [rule] }] }).kind).toBe(hit ? "deny" : "allow")
  })

  it.each(["", "bash(git", "bash()", "read,write", "bash git status", "bash(a)b", "bash(a), bash(b)"])(
    "refuses %j",
    (rule) => {
      expect(Effect.runSync(Effect.flip(live.validate({ deny: [rule] }))).message).toContain(`"${rule}"`)
    }
  )
})

describe("an allow rule for the shell", () => {
  it.each([
    ["git status", "bash(git status*)"],
    ["git   'status' -s  # and a comment", "bash(git status*)"],
    ["git commit", "Bash(git commit:*)"],
    ['git commit -m "a; b > c $USER"', "Bash(git commit:*)"],
    ["git status 2>&1 >/dev/null", "bash(git status)"],
    ["git status | wc -l && git log $(git rev-parse HEAD)", "bash(git *)", "bash(wc *)"],
    ["git log > out/log.txt", "bash(git *)", "bash(> out/*)"],
    ["CI=1 npm test > log", "bash(CI=1 npm test > log)"],
    ["ls *", "bash(ls \\*)"]
  ])("covers %j", (line, ...rules) => expect(covered(line, ...rules)).toBe(true))

  it.each([
    "git commitx",
    "'git commit' a",
    "git commit > file",
    "git commit >& file",
    "git commit < file",
    "git commit > out/../file",
    "git commit > out/$X",
    "git commit <<< text",
    "git commit {fd}>/dev/null",
    "PATH=. git commit",
    "PATH=.; git commit",
    "for PATH in .; do git commit; done",
    "git() { git commit; }",
    "./git commit",
    "$GIT commit",
    "git commit ${X:=1}",
    "git commit ${X@P}",
    "git commit ${!X}",
    "git commit $((X))",
    "[[ X -eq 1 ]] && git commit",
    'git commit "open',
    "git commit $(git commit",
    "git commit $(git commit &&)",
    ""
  ])("does not cover %j", (line) => expect(covered(line, "Bash(git commit:*)", "bash(> out/*)")).toBe(false))

  it("never passes a compound line on a partial allow", () => {
    const joins = [" && ", " || ", "; ", " | ", " |& ", " & ", "\n", " # note\n"]
    const wraps = [
      (inner) => `( ${inner} )`,
      (inner) => `{ ${inner}; }`,
      (inner) => `good $( ${inner} )`,
      (inner) => `good "a $( ${inner} ) b"`,
      (inner) => `good \`${inner.replace(/[\\`]/g, "\\$&")}\``,
      (inner) => `good <( ${inner} )`,
      (inner) => `good >( ${inner} )`,
      (inner) => `good {a,$( ${inner} )}`,
      (inner) => `if good; then ${inner}; fi`
    ]
    const { line } = fc.letrec((tie) => ({
      line: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom("SLOT", "good", "good 'a; b'"),
        fc.tuple(tie("line"), fc.constantFrom(...joins), tie("line")).map((parts) => parts.join("")),
        fc.tuple(fc.constantFrom(...wraps), tie("line")).map(([wrap, inner]) => wrap(inner))
      )
    }))
    const extra = fc.constantFrom("bad", "good > bad", "good >> bad", "good < bad", "X=bad good", "$bad")
    const property = fc.property(line, extra, (shape, part) => {
      fc.pre(shape.includes("SLOT"))
      const fill = (text) => shape.replace("SLOT", () => text).replaceAll("SLOT", "good")
      expect(covered(fill("good"), "bash(good*)")).toBe(true)
      expect(covered(fill(part), "bash(good*)")).toBe(false)
      expect(denied(fill("bad"), "bash(bad*)")).toBe(true)
      expect(denied(fill("good"), "bash(bad*)")).toBe(false)
    })
    fc.assert(property, { seed: 4, numRuns: 1000 })
  })

  it("covers no line in which Bash itself runs another command or makes a file", () => {
    const pieces = [..."'\"`\\#;&|(){}<>$\n ", "$(", "${", "$'", "<(", "\\\n", " bad ", " bad ", " good ", " good "]
    const lines = fc
      .sample(fc.array(fc.constantFrom(...pieces), { minLength: 2, maxLength: 9 }), { seed: 4, numRuns: 6000 })
      .map((parts) => `good ${parts.join("")}`)
      .filter((line) => line.includes("bad") && covered(line, "bash(good *)"))
    expect(lines.length).toBeGreaterThan(100)
    const made = (tried) => {
      const cwd = tempFolder()
      const script = `good() { :; }; bad() { : > ran; }; PATH=; for line; do (eval "$line"; wait); done`
      spawnSync("bash", ["-c", script, "bash", ...tried], { cwd })
      return fs.readdirSync(cwd)
    }
    expect(made(["good; bad"])).toEqual(["ran"])
    expect(made(lines)).toEqual([])
  })
})

describe("a deny rule for the shell", () => {
  it.each([
    "ls && git push",
    "'git' pu\"sh\"",
    "g\\it $'pu\\x73h'",
    "/usr/bin/git push",
    "$HOME/bin/git push",
    "A=1 git push",
    "git -C repo --no-pager push",
    "env -u B A=1 git push",
    "env -S 'git push'",
    "sudo -u bob nice -n 5 timeout 5s git push",
    "bash -lc 'ls; git push'",
    'sh -c "$X"',
    "eval git push",
    "trap 'git push' EXIT",
    "echo push | xargs git",
    "find . -exec git push \\;",
    "echo git push | sh",
    "cat <<E\n$(git push)\nE",
    "f() { git push; }; f",
    "$GIT push",
    "git $NOTHING push",
    "git {push,}",
    'echo "open',
    `${"$(".repeat(5000)}ls${")".repeat(5000)}`,
    `${"sudo -x ".repeat(300)}git push`
  ])("stops line %#", (line) => expect(denied(line, "Bash(git push:*)")).toBe(true))

  it.each([
    "git pull",
    "echo git push",
    'git commit -m "git push $X"',
    "timeout 5 npm test $ARGS",
    '"$VENV/bin/python" *.py',
    "[ -f a ] && echo $((1 + 2))",
    "command -v $X",
    "bash build.sh",
    "cat <<'E'\ngit push\nE"
  ])("lets %j by", (line) => expect(denied(line, "Bash(git push:*)")).toBe(false))

  it("matches a redirection or the whole line, and says when it is only unsure", () => {
    expect(denied("echo a >'.env'", "bash(> .env)")).toBe(true)
    expect(denied("make | tee log", "bash(make | tee *)")).toBe(true)
    expect(bash("$X", { deny: ["bash(rm *)"] }).reason).toContain("Write the command out in full")
  })
})

describe("a path rule", () => {
  const file = (workspace, toolName, given, rules, more = {}) =>
    decide({ ...base, workspace, toolName, subject: { kind: "path", path: given }, rules: [rules], ...more })

  it.each([
    ["Edit(src/**)", "src/a/.b.ts", true],
    ["Edit(src/**)", "src/../b.ts", false],
    ["Edit(src/**)", "src2/b.ts", false],
    ["Edit(/src/**)", "src/b.ts", true],
    ["Edit(src)", "src/b.ts", true],
    ["Edit(*.ts)", "a/b/c.ts", true],
    ["Edit(*.ts)", "a/b\nc.ts", true],
    ["Edit(./*.ts)", "a/c.ts", false],
    ["Edit(*.{ts,js})", "c.js", true],
    ["Edit(**/(auth)/*)", "app/(auth)/page.tsx", true],
    ["Edit(**/(auth)/*)", "app/auth/page.tsx", false],
    ["Edit(**)", "../outside", false],
    ["Edit(./.env)", "./a/../.env", true],
    ["Edit(../other/*)", "/other/a", true],
    ["Edit(//srv/x/**)", "/srv/x/y", true],
    ["write(/srv/x/**)", "/srv/x/y", true],
    ["Edit(~/notes/*)", path.join(os.homedir(), "notes/a"), true]
  ])("%s on %j: %s", (rule, given, hit) => {
    expect(file("/nowhere", "write", given, { deny: [rule] }).kind === "deny").toBe(hit)
    expect(file("/nowhere", "write", given, { ask: ["write"], allow: [rule] }).kind === "allow").toBe(hit)
  })

  it("judges where a link leads", () => {
    const root = tempFolder({ "src/a": "", "private/deep/key": "" })
    fs.symlinkSync("../private/deep", path.join(root, "src/link"))
    fs.symlinkSync("../private/new", path.join(root, "src/dangling"))
    fs.symlinkSync("loop", path.join(root, "src/loop"))
    for (const given of ["src/link/key", "src/link/new/file", "src/dangling", "src/link/../b"]) {
      expect(file(root, "write", given, { ask: ["write"], allow: ["write(src/**)"] }).kind).toBe("ask")
      expect(file(root, "write", given, { deny: ["write(private/**)"] }).kind).toBe("deny")
    }
    expect(file(root, "write", "private/deep/key", { deny: ["write(src/link/*)"] }).kind).toBe("deny")
    expect(file(root, "write", "src/loop", { deny: ["write(private/**)"] }).kind).toBe("allow")
  })

  it.each(["*", "**", "a?", "[ab]", "{a,b}", "a\\b", "!a", "(a|b)"])("is not widened by a file named %s", (name) => {
    const ask = ["write"]
    const { grant, allowedBy } = file("/nowhere", "write", name, { ask })
    const kinds = (given) => [
      file("/nowhere", "write", given, { ask }, { grants: grant }).kind,
      file("/nowhere", "write", given, { ask, allow: allowedBy }).kind
    ]
    expect(kinds(name)).toEqual(["allow", "allow"])
    for (const other of ["a", "b", "ab", `sub/${name}`]) expect(kinds(other)).toEqual(["ask", "ask"])
  })
})

describe("a grant", () => {
  it.each(["rm *", "*", "rm a:*", "rm \\*", "rm a && ls > b"])("for %j is for that line alone", (line) => {
    const ask = ["bash"]
    const { grant = [], allowedBy = [] } = bash(line, { ask })
    if (line !== "*")
      expect([bash(line, { ask }, { grants: grant }).kind, covered(line, ...allowedBy)]).toEqual(["allow", true])
    for (const other of ["rm a", "rm a b", `${line}; rm c`]) {
      expect([bash(other, { ask }, { grants: grant }).kind, covered(other, ...allowedBy)]).toEqual(["ask", false])
    }
  })

  it("is the tool itself where that has no subject, but never all of bash", () => {
    const grantFor = (toolName) => decide({ ...base, toolName, access: "external" }).grant
    expect(["mcp__docs__find", "bash", "mcp__docs"].map(grantFor)).toEqual([["mcp__docs__find"], undefined, undefined])
    expect(bash('echo "open', { ask: ["bash"] }).grant).toBeUndefined()
  })
})

it("matches wildcards as a regular expression would", () => {
  const text = (...units) => fc.array(fc.constantFrom(...units), { maxLength: 6 }).map((parts) => parts.join(""))
  const property = fc.property(text("a", "b", "*"), text("a", "b"), (pattern, given) => {
    const expected = new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(given)
    expect(Wildcard.matches(pattern, given)).toBe(expected)
    expect(Wildcard.overlap(Wildcard.fromText(given), Wildcard.fromPattern(pattern))).toBe(expected)
  })
  fc.assert(property, { seed: 4, numRuns: 2000 })
})

it("finds a text that fits two wildcards whenever there is one", () => {
  const pattern = fc.array(fc.constantFrom("a", "b", "*"), { maxLength: 4 }).map((parts) => parts.join(""))
  const texts = [""]
  for (const text of texts) if (text.length < 6) texts.push(`${text}a`, `${text}b`)
  const property = fc.property(pattern, pattern, (a, b) => {
    const expected = texts.some((text) => Wildcard.matches(a, text) && Wildcard.matches(b, text))
    expect(Wildcard.overlap(Wildcard.fromPattern(a), Wildcard.fromPattern(b))).toBe(expected)
  })
  fc.assert(property, { seed: 4, numRuns: 1000 })
})

describe("a long or intricate call", () => {
  it("is judged as any other if it is only long", () => {
    const line = `cat > notes <<'EOF'\n${"words\n".repeat(100_000)}EOF`
    expect(bash(line, { ask: ["bash"], deny: ["bash(*a*a*a*b)"] })).toMatchObject({ kind: "ask" })
  })

  it.each([12, 8_000])("is denied if comparing it with %i stars would never end, or cannot start", (stars) => {
    const subject = { kind: "path", path: "a".repeat(250) }
    const query = { ...base, toolName: "read", subject, rules: [{ ask: [`read(${"*a".repeat(stars)}*b)`] }] }
    expect(makeJudge(50)(query)).toMatchObject({ kind: "deny", reason: expect.stringContaining("too intricate") })
  })

  it("cannot be named by a rule that the glob library would throw at", () => {
    const rules = { deny: [`read(*${"(".repeat(40_000)})`] }
    expect(Effect.runSync(Effect.flip(live.validate(rules))).message).toMatch(/has over 16384 characters/)
  })
})
