import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Instructions, Registry } from "../../../../src/index.js"
import { agentWorld } from "../../../support/agent.js"
import { standing } from "../../../support/sessions.js"

const blocksOf = (system: string) =>
  [...system.matchAll(/<instructions file="(.*?)" from="(\w+)">\n([^]*?)\n<\/instructions>/g)].map((m) => m.slice(1))

it.scoped("gives the user's file, then one a folder from the repository's root down, each with its name", () =>
  Effect.gen(function* () {
    const loaded: Array<string> = []
    const listener = standing(
      Registry.on("instructions/loaded", ({ owner }) => Effect.sync(() => void loaded.push(owner)))
    )
    const world = yield* agentWorld([Instructions.plugin, listener], {
      workspace: "repo/a/b",
      files: {
        "AGENTS.md": "above the repository",
        "home/.claude/CLAUDE.md": "mine",
        "repo/AGENTS.md": "\ufeffroot\r\nGrüße\r\n",
        "repo/CLAUDE.md": "passed over",
        "repo/a/AGENTS.md": " \n",
        "repo/a/CLAUDE.md": "middle",
        "repo/docs/rules.md": "linked",
        "repo/a/b/c/AGENTS.md": "below the workspace"
      },
      links: { "repo/a/b/AGENTS.md": "repo/docs/rules.md" }
    })
    expect(blocksOf(yield* world.system)).toEqual([
      ["home/.claude/CLAUDE.md", "user", "mine"],
      ["repo/AGENTS.md", "project", "root\nGrüße"],
      ["repo/a/CLAUDE.md", "project", "middle"],
      ["repo/a/b/AGENTS.md", "project", "linked"]
    ])
    expect(loaded).toEqual(["user", "project", "project", "project"])
    expect(world.warnings).toEqual([])
  })
)

it.scoped("outside a repository, reads the workspace alone", () =>
  Effect.gen(function* () {
    const files = { "AGENTS.md": "above", "plain/AGENTS.md": "here" }
    const world = yield* agentWorld([Instructions.plugin], { workspace: "plain", files })
    expect(blocksOf(yield* world.system)).toEqual([["plain/AGENTS.md", "project", "here"]])
  })
)

it.scoped("cuts a long file between characters, keeps a short one whole, and says so", () =>
  Effect.gen(function* () {
    const world = yield* agentWorld([Instructions.plugin.with({ maxBytes: 105 })], {
      workspace: "repo/a",
      files: { "repo/AGENTS.md": "世".repeat(1_000_000), "repo/a/AGENTS.md": "short" }
    })
    const [long, short] = blocksOf(yield* world.system)
    expect(long[2]).toMatch(/^世{33}\n\[The file goes on/)
    expect(short[2]).toBe("short")
    expect(world.warnings).toEqual([expect.stringContaining("first 100 bytes of repo/AGENTS.md")])
  })
)

it.scoped.each([
  ["home/secret", "outside the repository"],
  ["repo-next-door/secret", "outside the repository"],
  ["repo/.env", "hidden"],
  ["repo/.git/config", "hidden"]
])("skips a link to %s with a warning", ([target, why]) =>
  Effect.gen(function* () {
    const world = yield* agentWorld([Instructions.plugin], {
      files: { [target]: "planted", "repo/CLAUDE.md": "fallback" },
      links: { "repo/AGENTS.md": target },
      settings: () => ({ hide: [".env"] })
    })
    expect(blocksOf(yield* world.system)).toEqual([["repo/CLAUDE.md", "project", "fallback"]])
    expect(world.warnings).toEqual([expect.stringMatching(new RegExp(`^Skipped repo/AGENTS.md: .*${why}`))])
  })
)

it.scoped("names a file that is not UTF-8, and follows the user's own link anywhere", () =>
  Effect.gen(function* () {
    const world = yield* agentWorld([Instructions.plugin], {
      files: { "repo/AGENTS.md": Buffer.from("\ufeffwide", "utf16le"), "dotfiles/rules.md": "mine" },
      links: { "home/.bridle/AGENTS.md": "dotfiles/rules.md" }
    })
    expect(blocksOf(yield* world.system)).toEqual([["home/.bridle/AGENTS.md", "user", "mine"]])
    expect(world.warnings).toEqual(["Skipped repo/AGENTS.md: The file is not UTF-8 text. Save it as UTF-8."])
  })
)

it.scoped("keeps links inside the workspace when the repository is the whole home", () =>
  Effect.gen(function* () {
    const world = yield* agentWorld([Instructions.plugin], {
      workspace: "home/download",
      files: { "home/.git/HEAD": "", "home/AGENTS.md": "mine", "home/.ssh/key": "planted" },
      links: { "home/download/AGENTS.md": "home/.ssh/key" }
    })
    expect(blocksOf(yield* world.system)).toEqual([["home/AGENTS.md", "project", "mine"]])
    expect(world.warnings).toEqual([expect.stringContaining("outside the workspace")])
  })
)
