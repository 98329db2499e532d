export type TableRow = readonly [name: string, description: string]

/** One long name must not push every description off the screen. */
const maxNameWidth = 24

export const table = (rows: ReadonlyArray<TableRow>): string => {
  const width = Math.min(maxNameWidth, Math.max(0, ...rows.map(([name]) => name.length)))
  return rows.map(([name, description]) => `${name.padEnd(width)}  ${description}`.trimEnd()).join("\n")
}

/** A table with a star at the current choice. */
export const choices = (rows: ReadonlyArray<TableRow>, current: string): string =>
  table(rows.map(([name, description]) => [`${name === current ? "*" : " "} ${name}`, description]))
