// The completion scripts, which the build writes out. Those of `@effect/cli` offer flags that Bridle refuses, such as
// `--wizard`, give bash a flag's choices as one word, and take `schedules run` for `run` in fish.
import { type FlagOutline, type GroupOutline, walk } from "./outline.js"

/** What may be typed after the words in `path`. */
interface CompletionPoint {
  readonly path: string
  readonly commands: ReadonlyArray<{ readonly name: string; readonly summary: string }>
  readonly flags: ReadonlyArray<FlagOutline>
  /** Arguments are completed as files: a prompt often names one, and a preset may be a folder. */
  readonly takesArguments: boolean
}

const helpFlag: FlagOutline = { name: "help", description: "Show the help.", repeats: false }

const pointsOf = (root: GroupOutline): ReadonlyArray<CompletionPoint> =>
  walk(root).map(([path, node]) =>
    "commands" in node
      ? { path, commands: node.commands, flags: [...(node.fallback?.flags ?? []), helpFlag], takesArguments: false }
      : {
          path,
          commands: [],
          flags: [...node.flags, helpFlag],
          takesArguments: node.arguments.length > 0 || node.rest !== undefined
        }
  )

const byValue = <Result>(
  { choices, placeholder }: FlagOutline,
  results: { choices: (words: string) => Result; folder: Result; file: Result; other: Result }
): Result => {
  if (choices !== undefined) return results.choices(choices.join(" "))
  return placeholder === "DIR" ? results.folder : placeholder === "FILE" ? results.file : results.other
}

/** For bash and zsh. */
const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`

const bashCase = ({ path, commands, flags, takesArguments }: CompletionPoint): string => {
  const values = flags
    .filter(({ placeholder }) => placeholder !== undefined)
    .map((flag) => {
      const choices = (words: string): string => `offer=${quoted(words)}`
      return `        --${flag.name}) ${byValue(flag, { choices, folder: "paths=dirnames", file: "paths=default", other: "" })} ;;\n`
    })
  const flagNames = `offer=${quoted(flags.map(({ name }) => `--${name}`).join(" "))}`
  const otherwise =
    commands.length > 0
      ? `[[ $cur != -* && $next == "$COMP_CWORD" ]] && offer=${quoted(commands.map(({ name }) => name).join(" "))} || ${flagNames}`
      : `${takesArguments ? "[[ $cur != -* ]] && paths=default || " : ""}${flagNames}`
  return `    ${quoted(path)})\n      case $prev in\n${values.join("")}        *) ${otherwise} ;;\n      esac ;;`
}

const bash = (name: string, points: ReadonlyArray<CompletionPoint>): string => `_${name}() {
  local cur=\${COMP_WORDS[COMP_CWORD]} prev=\${COMP_WORDS[COMP_CWORD-1]} at=${name} next=1 offer= paths= word IFS=$' \\n'
  # bash splits --flag=value into three words.
  if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=\${COMP_WORDS[COMP_CWORD-2]}; fi
  while ((next < COMP_CWORD)); do
    case "$at \${COMP_WORDS[next]}" in
      ${points.map(({ path }) => quoted(path)).join("|")}) at="$at \${COMP_WORDS[next++]}" ;;
      *) break ;;
    esac
  done
  for word in "\${COMP_WORDS[@]:0:COMP_CWORD}"; do
    if [[ $word == -- ]]; then at= paths=default; fi
  done
  case $at in
${points.map(bashCase).join("\n")}
  esac
  COMPREPLY=($(compgen -W "$offer" -- "$cur"))
  # bash 3 has no compopt, and offers files whenever nothing else fits.
  compopt +o default 2>/dev/null && [[ $paths ]] && compopt -o "$paths"
  return 0
}
complete -o default -F _${name} ${name}
`

const zshName = (path: string): string => `_${path.replaceAll(" ", "_")}`

const zshFlag = (flag: FlagOutline): string => {
  const escape = (text: string): string => text.replace(/[\\[\]:]/g, "\\$&")
  const start = `${flag.repeats ? "*" : ""}--${flag.name}`
  if (flag.placeholder === undefined) return quoted(`${start}[${escape(flag.description)}]`)
  const action = byValue(flag, { choices: (words) => `(${words})`, folder: "_files -/", file: "_files", other: " " })
  return quoted(`${start}=[${escape(flag.description)}]:${escape(flag.placeholder)}:${action}`)
}

const zshFunction = ({ path, commands, flags, takesArguments }: CompletionPoint): string => {
  const specs = [...flags.map(zshFlag), ...(takesArguments ? ["'*:argument:_files'"] : [])]
  const dispatch = `  if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
    local -a choices=(
${commands.map(({ name, summary }) => `      ${quoted(`${name}:${summary}`)}`).join("\n")}
    )
    _describe -t commands command choices
    return
  fi
  case $words[2] in
    ${commands.map(({ name }) => name).join("|")}) shift words; ((CURRENT--)); ${zshName(path)}_$words[1]; return ;;
  esac
`
  return `${zshName(path)}() {\n${commands.length > 0 ? dispatch : ""}  _arguments -S \\\n    ${specs.join(" \\\n    ")}\n}`
}

const zsh = (name: string, points: ReadonlyArray<CompletionPoint>): string => `#compdef ${name}
${points.map(zshFunction).join("\n")}
# From a file in $fpath, this script is itself the first call.
if [[ $funcstack[1] == _${name} ]]; then _${name} "$@"; else compdef _${name} ${name}; fi
`

const fishQuoted = (text: string): string => `'${text.replace(/[\\']/g, "\\$&")}'`

const fishLines = (name: string, { path, commands, flags, takesArguments }: CompletionPoint): ReadonlyArray<string> => {
  const when = (test: "at" | "in"): string => `complete -c ${name} -n "__${name}_${test} '${path}'"`
  const value = (flag: FlagOutline): string =>
    flag.placeholder === undefined
      ? ""
      : byValue(flag, {
          choices: (words) => ` -x -a '${words}'`,
          folder: " -x -a '(__fish_complete_directories)'",
          file: " -r -F",
          other: " -x"
        })
  return [
    ...(takesArguments ? [] : [`${when("in")} -f`]),
    ...commands.map((each) => `${when("at")} -a ${each.name} -d ${fishQuoted(each.summary)}`),
    ...flags.map((flag) => `${when("in")} -l ${flag.name}${value(flag)} -d ${fishQuoted(flag.description)}`)
  ]
}

const fish = (name: string, points: ReadonlyArray<CompletionPoint>): string => `complete -c ${name} -e
function __${name}_at -d 'Whether the line so far is just this command'
    set -l words ${name} (commandline -opc)[2..]
    test "$words" = $argv[1]
end
function __${name}_in -d 'Whether the line runs this command'
    set -l at ${name}
    for word in (commandline -opc)[2..]
        contains -- "$at $word" ${points.map(({ path }) => fishQuoted(path)).join(" ")}; or break
        set at "$at $word"
    end
    test $at = $argv[1]
end
${points.flatMap((point) => fishLines(name, point)).join("\n")}
`

export const completionScripts = (root: GroupOutline): Readonly<Record<"bash" | "zsh" | "fish", string>> => {
  const points = pointsOf(root)
  return { bash: bash(root.name, points), zsh: zsh(root.name, points), fish: fish(root.name, points) }
}
