# For pnpm alone. With this on, pnpm 10 links some of Bridle's dependencies to this program's Effect 4.
autoInstallPeers: false
