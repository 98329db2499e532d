/** What the benchmark gave this process to do. */
export const job = JSON.parse(process.argv[2])

/** This process's user and system time so far, on all its threads. */
export const cpuMs = () => {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

export const finish = (figures) => process.stdout.write(JSON.stringify(figures), () => process.exit())
