# Runs the transcripts that download a module: rollback with a real SQLite driver.
go test -count 1 ./internal/shell -run TestTranscripts -transcripts 'testdata/downloads/*.txt'
