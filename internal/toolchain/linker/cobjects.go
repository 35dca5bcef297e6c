package linker

import (
	"bytes"
	"debug/elf"
	"slices"
)

// ExtractCObjects returns the members of archive that are not Go's. The symbols that they define get protected
// visibility, so that a plugin uses its own C code even if an earlier version of it is loaded.
func ExtractCObjects(archive []byte) ([]Member, error) {
	members, err := ReadArchive(archive)
	if err != nil {
		return nil, err
	}
	members = slices.DeleteFunc(members, func(m Member) bool { return m.Name == ExportsName || isGoObject(m) })
	for _, member := range members {
		if err := protectSymbols(member.Data); err != nil {
			return nil, err
		}
	}
	return members, nil
}

// protectSymbols edits object in place, if it is an ELF file.
func protectSymbols(object []byte) error {
	if !bytes.HasPrefix(object, []byte(elf.ELFMAG)) {
		return nil
	}
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return err
	}
	table := file.SectionByType(elf.SHT_SYMTAB)
	if table == nil {
		return nil
	}
	const infoOffset, otherOffset, sectionOffset = 4, 5, 6 // in elf.Sym64
	for entry := range slices.Chunk(object[table.Offset:][:table.Size], elf.Sym64Size) {
		isDefined := elf.SectionIndex(byteOrder.Uint16(entry[sectionOffset:])) != elf.SHN_UNDEF
		if isDefined && elf.ST_BIND(entry[infoOffset]) != elf.STB_LOCAL && elf.ST_VISIBILITY(entry[otherOffset]) == elf.STV_DEFAULT {
			entry[otherOffset] |= byte(elf.STV_PROTECTED)
		}
	}
	return nil
}

// AppendMembers returns archive with members at its end.
func AppendMembers(archive []byte, members []Member) []byte {
	return append(archive, WriteArchive(members)[len(archiveMagic):]...)
}
