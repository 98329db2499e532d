// The CLI's commands are plain data, so they are read from the same declarations that the parser uses.
import * as path from "node:path"
import { pathToFileURL } from "node:url"

const describeFlag = ({ name, placeholder, choices, range, repeats }) => {
  const value = choices?.join("|") ?? range?.join("..") ?? placeholder
  return `  --${name}${value === undefined ? "" : ` ${value}`}${repeats ? " (repeats)" : ""}`
}

const describeCommand = (words, { flags, arguments: required = [], rest }) => [
  [...words, ...required.map((name) => name.toUpperCase()), ...(rest ? [`[${rest.toUpperCase()}…]`] : [])].join(" "),
  ...Object.values(flags).map(describeFlag).sort()
]

const describe = (words, node) =>
  node.commands === undefined
    ? describeCommand(words, node)
    : [
        ...(node.fallback ? describeCommand(words, node.fallback) : []),
        ...node.commands.flatMap((child) => describe([...words, child.name], child))
      ]

/** A line for each command, and beneath it one for each flag. */
export const readCommands = async (projectRoot) => {
  const { root } = await import(pathToFileURL(path.join(projectRoot, "dist/programs/cli/root.js")).href)
  return describe([root.name], root)
}
