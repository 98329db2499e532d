import * as Effect from "effect/Effect"
import { printLine } from "../output.js"
import { type CliCommand, command, group } from "../parsing/command.js"

/** The build writes the scripts beside the bundle that this runs in. */
const print = (shell: string): Effect.Effect<void> =>
  Effect.suspend(() => {
    const file = new URL(`completions.${shell}`, import.meta.url)
    return printLine(process.getBuiltinModule("node:fs").readFileSync(file, "utf8").trimEnd())
  })

const forShell = (shell: string, summary: string): CliCommand =>
  command({ name: shell, summary, flags: {}, load: async () => () => print(shell) })

export const completions: CliCommand = group({
  name: "completions",
  summary: "Print a script that makes Tab complete commands and flags in your shell.",
  commands: [
    forShell("bash", 'Add to ~/.bashrc: eval "$(bridle completions bash)"'),
    forShell("zsh", 'Add to ~/.zshrc, after compinit: eval "$(bridle completions zsh)"'),
    forShell("fish", "Save it as ~/.config/fish/completions/bridle.fish.")
  ]
})
