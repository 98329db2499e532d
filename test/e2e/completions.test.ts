// Types into each real shell, under tmux, and presses Tab.
import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { cliPath, makeWorld } from "../support/cli.js"
import { systemProgram } from "../support/systemProgram.js"
import { runInTmux } from "../support/tmux.js"

// What is typed, and the line after Tab.
const completed = [
  ["bridle ses", "bridle sessions"],
  ["bridle --cont", "bridle --continue"],
  ["bridle sessions del", "bridle sessions delete"],
  ["bridle sessions list --su", "bridle sessions list --subagents"],
  ["bridle run hello --std", "bridle run hello --stdin"],
  ["bridle run --sandbox wo", "bridle run --sandbox workspace-write"],
  ["bridle run --network=of", "bridle run --network=off"],
  ["bridle run --hooks codex --hooks cl", "bridle run --hooks codex --hooks claude-code"],
  ["bridle run --cwd no", "bridle run --cwd notebooks/"],
  ["bridle run --profile pro", "bridle run --profile profile.yml"],
  ["bridle run explain pro", "bridle run explain profile.yml"],
  // Nothing fits these.
  ["bridle run --model pro", "bridle run --model pro"],
  ["bridle schedules run --std", "bridle schedules run --std"],
  ["bridle --wiz", "bridle --wiz"]
]

// Each is installed as `bridle completions --help` says.
const shells = [
  { shell: "bash", file: ".bashrc", text: `PS1='> '; eval "$(bridle completions bash)"` },
  {
    shell: "zsh",
    file: ".zshrc",
    text: `PS1='> '; bindkey -e; autoload -U compinit; compinit -u; eval "$(bridle completions zsh)"`
  },
  {
    shell: "fish",
    file: ".config/fish/config.fish",
    text: `function fish_prompt; echo -n '> '; end; set fish_autosuggestion_enabled 0
      bridle completions fish > ~/.config/fish/completions/bridle.fish`
  }
]

for (const { shell, file, text } of shells) {
  const program = systemProgram(shell, `apt-get install ${shell}`)

  it.skipIf(!program)(`${shell} completes commands, flags, choices and paths`, async () => {
    const world = makeWorld({
      [`home/${file}`]: text,
      "home/.config/fish/completions/.keep": "",
      // Without this folder, fish starts a background job that reads every manual page.
      "home/.local/share/fish/generated_completions/.keep": "",
      "workspace/notebooks/a": "",
      "workspace/notes.md": "",
      "workspace/profile.yml": ""
    })
    fs.symlinkSync(cliPath, path.join(world.home, "bridle"))
    const terminal = runInTmux(world, ["env", `PATH=${world.home}:${world.env.PATH}`, shell, "-i"])
    const lastLine = () => terminal.screen().match(/^>.*$/gm)?.at(-1)
    await expect.poll(lastLine, { timeout: 60_000 }).toBe(">")

    for (const [typed, expected] of completed) {
      terminal.type(typed)
      // The mark shows that the shell is done with the Tab.
      terminal.press("Tab", "%")
      await expect.poll(lastLine, { timeout: 60_000 }).toMatch(/%$/)
      expect(lastLine()?.replace(/ ?%$/, "")).toBe(`> ${expected}`)
      terminal.press("C-u")
      await expect.poll(lastLine, { timeout: 60_000 }).toBe(">")
    }
  })
}
