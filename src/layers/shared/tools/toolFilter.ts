/** Whether a list of a `ToolFilter` names the tool. */
export const namesTool = (list: ReadonlyArray<string>, tool: string): boolean =>
  list.some((each) => (each.endsWith("*") ? tool.startsWith(each.slice(0, -1)) : each === tool))
