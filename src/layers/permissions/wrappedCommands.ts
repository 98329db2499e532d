import { parseLine, unknown } from "./shellLine.js"

type Argv = ReadonlyArray<string>

const names = (list: string): ReadonlySet<string> => new Set(list.split(" "))

const wrappers = names(
  "builtin busybox caffeinate chronic command doas env exec ionice nice nohup npx setsid stdbuf sudo time timeout xargs"
)
const shells = names("ash bash dash ksh sh zsh")
const findActions = names("-exec -execdir -ok -okdir")
const gitOptionsWithValue = names("-C -c --git-dir --work-tree --namespace --config-env")

const anything: ReadonlyArray<Argv> = [[unknown]]

const commandsIn = (script: string): ReadonlyArray<Argv> =>
  parseLine(script)?.commands.map((words) => words.map(({ value }) => value)) ?? anything

/** A word after an option may be that option's value or the command, so both readings are kept. */
const afterOptions = (args: Argv): Array<Argv> => {
  const found: Array<Argv> = []
  for (const [index, word] of args.entries()) {
    if (/^(-|\w+=|[\d.]+[smhd]?$)/.test(word)) continue
    found.push(args.slice(index))
    if (!/^-(?!-$)[^=]*$/.test(args[index - 1] ?? "")) break
  }
  return found
}

const runByShell = (args: Argv): ReadonlyArray<Argv> => {
  const operands = afterOptions(args).map(([first = ""]) => first)
  if (args.some((word) => /^-[a-z]*c[a-z]*$/.test(word))) return operands.flatMap(commandsIn)
  const readsInput = args.includes("-s") || (operands.length === 0 && !args.includes("--version"))
  return readsInput ? anything : []
}

const withoutGitOptions = (args: Argv): ReadonlyArray<Argv> => {
  let index = 0
  while (args[index]?.startsWith("-")) index += gitOptionsWithValue.has(args[index] ?? "") ? 2 : 1
  return index === 0 ? [] : [["git", ...args.slice(index)]]
}

const runByFind = (args: Argv): ReadonlyArray<Argv> =>
  args.flatMap((word, index) => {
    if (!findActions.has(word)) return []
    const end = args.findIndex((last, at) => at > index && (last === ";" || last === "+"))
    return [args.slice(index + 1, end === -1 ? undefined : end).map((arg) => arg.replaceAll("{}", unknown))]
  })

const runBy = ([program = "", ...args]: Argv): ReadonlyArray<Argv> => {
  if (program.includes("/")) return [[program.slice(program.lastIndexOf("/") + 1), ...args]]
  if (shells.has(program)) return runByShell(args)
  if (program === "eval") return commandsIn(args.join(" "))
  if (program === "trap") return commandsIn(afterOptions(args)[0]?.[0] ?? "")
  if (program === "watch" || (program === "env" && args.includes("-S"))) {
    return afterOptions(args).flatMap((words) => commandsIn(words.join(" ")))
  }
  if (program === "git") return withoutGitOptions(args)
  if (program === "find") return runByFind(args)
  if (program === "xargs") return afterOptions(args).map((words) => [...words, unknown])
  if (program === "command" && /^-[vV]$/.test(args[0] ?? "")) return []
  return wrappers.has(program) ? afterOptions(args) : []
}

const mostReadings = 200

/** A command, and each that it stands for: without the program's folder, or as run by `sudo`, `sh -c` and the like. */
export const readingsOf = (argv: Argv): ReadonlyArray<Argv> => {
  const readings = [argv]
  for (const reading of readings) {
    const inner = runBy(reading)
    if (readings.length + inner.length > mostReadings) return [...readings, ...anything]
    readings.push(...inner)
  }
  return readings
}
