//go:build !race

package rt

func disableRaceSync() {}
func enableRaceSync()  {}
