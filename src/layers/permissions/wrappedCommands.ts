import { parseLine, unknown } from "./shellLine.js"

type Argv = ReadonlyArray<string>

const names = (list: string): ReadonlySet<string> => new Set(list.split(" "))

const wrappers = names(
  "builtin bunx busybox caffeinate chronic chrt command cross-env doas dotenv eatmydata env exec fakeroot ionice ltrace " +
    "nice nohup npx nsenter numactl pkexec pnpx prlimit proxychains runuser setpriv setsid stdbuf strace sudo systemd-run " +
    "time timeout unbuffer unshare uvx valgrind xargs xvfb-run"
)
/** These take one operand, such as a lock file, before the command. */
const operandWrappers = names("chroot faketime flock gosu setarch taskset")
/** `PROGRAM:SUBCOMMAND` pairs that run the command which follows them. */
const subcommandWrappers = names(
  "bundle:exec npm:exec npm:x pipenv:run pnpm:dlx pnpm:exec poetry:run uv:run yarn:dlx yarn:exec"
)
/** These give the value of `-c` to a shell. */
const scriptWrappers = names("flock npx runuser script sg su")
const shells = names("ash bash csh dash fish ksh mksh sh tcsh zsh")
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

const afterOperand = (args: Argv): Array<Argv> =>
  args.flatMap((word, index) => {
    const mayBeOperand =
      !word.startsWith("-") &&
      args.slice(0, index).every((each, at) => each.startsWith("-") || args[at - 1]?.startsWith("-"))
    return mayBeOperand ? afterOptions(args.slice(index + 1)) : []
  })

/** The commands in the value of an option, which is the pattern's first group or else the next word. */
const inOption = (option: RegExp, args: Argv): ReadonlyArray<Argv> =>
  args.flatMap((word, index) => {
    const found = option.exec(word)
    return found === null ? [] : commandsIn(found[1] || (args[index + 1] ?? ""))
  })

/** Whether a path names standard input or a descriptor, whose content no rule can see. */
export const isStream = (file: string): boolean => /^\/+(dev\/+(stdin$|fd\/)|proc\/.*\/fd\/)/.test(file)

const hasScriptOption = (args: Argv): boolean => args.some((word) => /^-[a-z]*c[a-z]*$/.test(word))

/** Whether it is a shell that takes its commands from its input, or from another command. */
export const readsScript = ([program = "", ...args]: Argv): boolean => {
  const operands = afterOptions(args).map(([first = ""]) => first)
  if (program === "source" || program === ".") return operands.some(isStream)
  if (!shells.has(program) || hasScriptOption(args)) return false
  return args.includes("-s") || operands.some(isStream) || (operands.length === 0 && !args.includes("--version"))
}

const runByGit = (args: Argv): ReadonlyArray<Argv> => {
  let index = 0
  while (args[index]?.startsWith("-")) index += gitOptionsWithValue.has(args[index] ?? "") ? 2 : 1
  if (index > 0) {
    const aliases = args.slice(0, index).flatMap((word) => /^alias\.[^=]*=([^]*)/i.exec(word)?.[1] ?? [])
    const aliased = aliases.flatMap((text) => commandsIn(text.startsWith("!") ? text.slice(1) : `git ${text}`))
    return [["git", ...args.slice(index)], ...aliased]
  }
  if (args[0] === "rebase") return inOption(/^(?:--exec=?|-x)([^]*)/, args)
  if (args[0] === "bisect" && args[1] === "run") return [args.slice(2)]
  if (args[0] !== "submodule" || !args.includes("foreach")) return []
  return afterOptions(args.slice(args.indexOf("foreach") + 1)).flatMap((words) => commandsIn(words.join(" ")))
}

const runByFind = (args: Argv): ReadonlyArray<Argv> =>
  args.flatMap((word, index) => {
    if (!findActions.has(word)) return []
    const end = args.findIndex((last, at) => at > index && (last === ";" || last === "+"))
    return [args.slice(index + 1, end === -1 ? undefined : end).map((arg) => arg.replaceAll("{}", unknown))]
  })

const runBy = ([program = "", ...args]: Argv): ReadonlyArray<Argv> => {
  if (program.includes("/")) return [[program.slice(program.lastIndexOf("/") + 1), ...args]]
  if (readsScript([program, ...args])) return anything
  if (shells.has(program))
    return hasScriptOption(args) ? afterOptions(args).flatMap(([text = ""]) => commandsIn(text)) : []
  if (program === "alias") return args.flatMap((word) => commandsIn(word.slice(word.indexOf("=") + 1)))
  if (["compgen", "mapfile", "readarray"].includes(program)) return inOption(/^-[a-z]*C([^]*)/, args)
  if (program === "eval") return commandsIn(args.join(" "))
  if (program === "trap") return commandsIn(afterOptions(args)[0]?.[0] ?? "")
  if (program === "watch" || program === "parallel") {
    return afterOptions(args).flatMap((words) => commandsIn(words.join(" ")))
  }
  if (program === "git") return runByGit(args)
  if (program === "find") return runByFind(args)
  if (program === "xargs") return afterOptions(args).map((words) => [...words, unknown])
  if (program === "command" && /^-[vV]$/.test(args[0] ?? "")) return []
  if (program === "env") {
    const split = args.map((word) => word.replace(/^(-[iv]*S|--split-string=?)/, ""))
    if (split.some((word, index) => word !== args[index])) return commandsIn(["env", ...split].join(" "))
  }
  return [
    ...(wrappers.has(program) ? afterOptions(args) : []),
    ...(operandWrappers.has(program) ? afterOperand(args) : []),
    ...(scriptWrappers.has(program) ? inOption(/^(?:--command=?|--call=?|-[a-z]*c)([^]*)/, args) : []),
    ...afterOptions(args).flatMap(([word, ...rest]) =>
      subcommandWrappers.has(`${program}:${word}`) ? afterOptions(rest) : []
    )
  ]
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
